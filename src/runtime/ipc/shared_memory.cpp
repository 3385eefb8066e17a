#include "runtime/ipc/shared_memory.h"

#include <unistd.h>

#include "runtime/observer.h"
#include "runtime/runtime.h"
#include "runtime/status.h"

namespace drywarp::runtime {
namespace {

constexpr size_t ipc_page = machine::AddressSpace::page_size;

// Returns the issue lock at a moment when no device that can reach the address has work.
std::unique_lock<std::mutex> await_quiet(Runtime& runtime, Address address) {
  for (;;) {
    auto lock = runtime.issue_order().lock();
    TaskPtr busy;
    for (int ordinal = 0; ordinal < runtime.device_count(); ++ordinal) {
      for (const auto& stream : runtime.device(ordinal).busy_streams()) {
        if (!stream->last_task()->done() && stream->device().can_reach(address)) busy = stream->last_task();
      }
    }
    if (!busy) return lock;
    lock.unlock();
    runtime.device(0).scheduler().wait(*busy);
  }
}

}  // namespace

Device& home_of(Runtime& runtime, int64_t bus, Device& otherwise) {
  for (int ordinal = 0; ordinal < runtime.device_count(); ++ordinal) {
    if (runtime.device(ordinal).card()[cudaDevAttrPciBusId] == bus) return runtime.device(ordinal);
  }
  return otherwise;
}

MemoryName export_memory(Runtime& runtime, const Allocation& allocation) {
  machine::AddressSpace& space = runtime.memory().space();
  const Address first_page = allocation.address / ipc_page * ipc_page;
  if (space.file_behind(first_page) < 0) {
    const auto lock = await_quiet(runtime, allocation.address);
    require(space.move_into_file(first_page), cudaErrorMemoryAllocation);
  }
  if (Observer* observer = Observer::get()) observer->exported(allocation);
  return {FileReference::to(space.file_behind(first_page)), allocation.address - first_page, allocation.size,
          allocation.serial, runtime.device(int(allocation.device)).card()[cudaDevAttrPciBusId]};
}

Address import_memory(Runtime& runtime, const MemoryName& name, Device& user, Owner owner) {
  if (name.pages.is_own()) fail(cudaErrorDeviceUninitialized, {"only another process can open the handle"});
  const FileDescriptor file = name.pages.open();
  const auto size = uint64_t(std::max<off_t>(lseek(file.get(), 0, SEEK_END), 0));
  if (size == 0 || size % ipc_page != 0 || name.offset >= ipc_page || name.size == 0 || name.size > size - name.offset)
    fail(cudaErrorInvalidValue, {"the handle is no allocation's, or its process has freed the memory or ended"});
  const Device* home = &home_of(runtime, name.bus, user);
  require(home == &user || user.can_access(*home), cudaErrorPeerAccessUnsupported);
  const Address address = runtime.memory().attach({.size = name.size, .owner = owner, .device = home->index()},
                                                  file.get(), size, name.offset);
  const auto users = machine::DeviceSet{1} << user.index();
  if (home != &user) runtime.memory().space().grant(address, name.size, {users, users});
  return address;
}

Address OpenedMemory::open(Runtime& runtime, const MemoryName& name, Device& user) {
  const std::scoped_lock lock(mutex_);
  const std::pair key(name, user.index());
  if (!openings_.contains(key)) openings_.emplace(key, Opening{import_memory(runtime, name, user, Owner::import), 0});
  ++openings_.at(key).count;
  return openings_.at(key).address;
}

void OpenedMemory::close(Runtime& runtime, Address address) {
  {
    const std::scoped_lock lock(mutex_);
    const auto entry = std::ranges::find(openings_, address, [](const auto& each) { return each.second.address; });
    if (entry == openings_.end()) fail(cudaErrorInvalidValue, {"no handle is open at this address", address});
    if (--entry->second.count != 0) return;
    openings_.erase(entry);
  }
  await_quiet(runtime, address).unlock();
  runtime.memory().release(address);
}

}  // namespace drywarp::runtime
