#include "runtime/memory/virtual_memory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "runtime/status.h"

namespace drywarp::runtime {
namespace {

void require_granules(size_t amount) {
  if (amount % VirtualMemory::granularity != 0)
    fail(cudaErrorInvalidValue, {"addresses and sizes must be multiples of the granularity, 2 MiB"});
}

bool is_open(const VirtualMemory::Mapping& mapping) { return std::ranges::max(mapping.access) != 0; }

}  // namespace

PhysicalMemory::PhysicalMemory(Memory& memory, unsigned device, size_t size) : device_(device), size_(size) {
  require(size != 0);
  require_granules(size);
  require(size <= memory.available(device), cudaErrorMemoryAllocation);
  file_ = anonymous_file("drywarp-device-memory");
  require(ftruncate(file_.get(), off_t(size)) == 0, cudaErrorMemoryAllocation);
  memory.charge(device, size);
  charged_ = &memory;
}

PhysicalMemory::PhysicalMemory(int descriptor, unsigned device)
    : is_shareable(true), file_(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)), device_(device) {
  // Only files in memory have seals to ask for.
  struct stat status{};
  if (fstat(file_.get(), &status) != 0 || fcntl(file_.get(), F_GET_SEALS) < 0 || status.st_size == 0)
    fail(cudaErrorInvalidValue, {"the file descriptor is not that of exported memory"});
  size_ = size_t(status.st_size);
  require_granules(size_);
}

PhysicalMemory::~PhysicalMemory() {
  if (charged_ != nullptr) charged_->refund(device_, size_);
}

Address VirtualMemory::reserve(unsigned device, size_t size, size_t alignment) {
  require(size != 0 && (alignment == 0 || std::has_single_bit(alignment)));
  require_granules(size);
  return memory_.reserve({.size = size, .owner = Owner::mapping, .device = device}, std::max(alignment, granularity));
}

void VirtualMemory::free(Address address, size_t size) {
  const std::scoped_lock lock(mutex_);
  const std::optional<Allocation> range = memory_.find(address);
  if (!range || range->owner != Owner::mapping || range->address != address || range->size != size)
    fail(cudaErrorInvalidValue, {"no such range of addresses is reserved"});
  if (overlaps_mapping(address, size)) fail(cudaErrorInvalidValue, {"memory is still mapped in the range"});
  memory_.release(address);
}

void VirtualMemory::map(Address address, size_t size, std::shared_ptr<PhysicalMemory> memory) {
  const std::scoped_lock lock(mutex_);
  const std::optional<Allocation> range = memory_.find(address);
  require(size <= memory->size(), cudaErrorNotSupported);
  if (!range || range->owner != Owner::mapping || size == 0 || !range->holds(address, size))
    fail(cudaErrorInvalidValue, {"the addresses are not reserved"});
  require_granules(address | size);
  require(size == memory->size(), cudaErrorNotSupported);
  if (overlaps_mapping(address, size)) fail(cudaErrorInvalidValue, {"memory is mapped there already"});
  mappings_.emplace(address, Mapping{address, size, std::move(memory)});
}

void VirtualMemory::set_access(Address address, size_t size, unsigned device, uint8_t access) {
  const std::scoped_lock lock(mutex_);
  for (auto [entry, end] = mappings_that_fill(address, size); entry != end; ++entry) {
    Mapping& mapping = entry->second;
    if (!is_open(mapping) && access != 0) {
      require(memory_.space().attach(mapping.address, mapping.size, mapping.memory->descriptor(),
                                     mapping.memory->is_shareable),
              cudaErrorMemoryAllocation);
    }
    mapping.access[device] = access;
    machine::Grant grant;
    for (unsigned each = 0; each < mapping.access.size(); ++each) {
      grant.readers |= (mapping.access[each] & 1U) << each;
      grant.writers |= (mapping.access[each] >> 1 & 1U) << each;
    }
    memory_.space().grant(mapping.address, mapping.size, grant);
    if (is_open(mapping)) memory_.space().set_writable(mapping.address, mapping.size, !grant.is_read_only());
    if (!is_open(mapping)) memory_.space().detach(mapping.address);
  }
}

void VirtualMemory::unmap(Address address, size_t size) {
  const std::scoped_lock lock(mutex_);
  const auto splits_mapping = [&](Address edge) { return overlaps_mapping(edge, 1) && !mappings_.contains(edge); };
  require(address != 0 && size != 0 && address + size > address);
  if (splits_mapping(address) || splits_mapping(address + size))
    fail(cudaErrorInvalidValue, {"the range holds only a part of a mapping"});
  const auto [first, end] = std::pair(mappings_.lower_bound(address), mappings_.lower_bound(address + size));
  for (auto entry = first; entry != end; ++entry) memory_.space().detach(entry->first);
  mappings_.erase(first, end);
}

std::optional<VirtualMemory::Mapping> VirtualMemory::find(Address address) const {
  const std::scoped_lock lock(mutex_);
  if (!overlaps_mapping(address, 1)) return std::nullopt;
  return std::prev(mappings_.upper_bound(address))->second;
}

auto VirtualMemory::mappings_that_fill(Address address, size_t size)
    -> std::pair<Mappings::iterator, Mappings::iterator> {
  const auto first = mappings_.find(address);
  auto end = first;
  size_t filled = 0;
  for (; end != mappings_.end() && end->first == address + filled && filled < size; ++end) filled += end->second.size;
  if (filled != size || size == 0) fail(cudaErrorInvalidValue, {"the range does not consist of whole mappings"});
  return {first, end};
}

bool VirtualMemory::overlaps_mapping(Address address, size_t size) const {
  const auto next = mappings_.lower_bound(address + size);
  return next != mappings_.begin() && std::prev(next)->first + std::prev(next)->second.size > address;
}

}  // namespace drywarp::runtime
