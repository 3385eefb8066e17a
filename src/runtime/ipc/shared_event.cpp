#include "runtime/ipc/shared_event.h"

#include <unistd.h>

#include <map>

#include "runtime/device/device.h"
#include "runtime/status.h"

namespace drywarp::runtime {

struct SharedEvent::Slot {
  std::atomic<uint64_t> recorded, reached;
  Doorbell bell;
  FileReference recorder;
};

namespace {

// PyTorch exports an event with each tensor, so all of a process's share one file. No slot is used twice.
struct EventTable {
  static constexpr size_t size = size_t{1} << 28;

  FileDescriptor file;
  std::shared_ptr<std::byte> bytes = map_shared(file, size);
  FileReference reference = FileReference::to(file.get());
  uint64_t used = 0;
};

EventTable& own_table() {
  static auto& table = *new EventTable{shared_file(EventTable::size)};
  return table;
}

}  // namespace

SharedEvent::SharedEvent() : name_{own_table().reference, own_table().used++} {
  require(name_.index < EventTable::size / sizeof(Slot), cudaErrorMemoryAllocation);
  slot_ = {own_table().bytes, reinterpret_cast<Slot*>(own_table().bytes.get()) + name_.index};
}

SharedEvent::SharedEvent(const Name& name) : name_(name) {
  static auto& tables = *new std::map<FileReference, std::weak_ptr<std::byte>>;
  if (name.table.is_own()) fail(cudaErrorDeviceUninitialized, {"only another process can open the handle"});
  const FileDescriptor file = name.table.open();
  if (lseek(file.get(), 0, SEEK_END) != EventTable::size || name.index >= EventTable::size / sizeof(Slot))
    fail(cudaErrorMapBufferObjectFailed, {"the handle is no event's, or the process that made it has ended"});
  std::shared_ptr<std::byte> bytes = tables[name.table].lock();
  if (!bytes) tables[name.table] = bytes = map_shared(file, EventTable::size);
  slot_ = {bytes, reinterpret_cast<Slot*>(bytes.get()) + name.index};
}

TaskPtr SharedEvent::announce(Device& device, std::span<const TaskPtr> after) {
  slot_->recorder = own_table().reference;
  announced_ = ++slot_->recorded;
  const auto reach = [slot = slot_, number = announced_](Task& /*own*/) {
    for (uint64_t seen = slot->reached; seen < number && !slot->reached.compare_exchange_weak(seen, number);) {
    }
    slot->bell.ring();
    return TaskPtr();
  };
  return device.submit(Steps{reach}, after);
}

void SharedEvent::follow(Device& device, TaskPtr& task) {
  const uint64_t number = slot_->recorded;
  if (number == announced_) return;
  if (slot_->reached >= number) return task.reset();
  if (std::exchange(followed_, number) == number) return;
  // The work of a process ends with it.
  const auto wait = [slot = slot_, number](DeviceAccess&) {
    for (uint32_t seen = slot->bell.rings(); slot->reached < number; seen = slot->bell.rings()) {
      slot->bell.wait(seen, std::chrono::milliseconds(100));
      if (slot->bell.rings() == seen && !slot->recorder.is_held()) return;
    }
  };
  task = device.submit(LibraryWork{.run = wait, .waits_for_others = true});
}

}  // namespace drywarp::runtime
