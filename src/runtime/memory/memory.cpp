#include "runtime/memory/memory.h"

#include <cstdio>
#include <cstring>
#include <fstream>
#include <utility>

#include "runtime/controller.h"
#include "runtime/observer.h"
#include "runtime/status.h"

namespace drywarp::runtime {
namespace {

constexpr size_t page_size = machine::AddressSpace::page_size;

bool shares_a_page(size_t size) { return size <= page_size / 2; }

bool host_allows(Address address, size_t size, bool writes) {
  const Address end = address + size;
  std::ifstream mappings("/proc/self/maps");
  for (std::string line; address < end && std::getline(mappings, line);) {
    Address first = 0, last = 0;
    std::array<char, 2> rights{};
    std::sscanf(line.c_str(), "%lx-%lx %2c", &first, &last, rights.data());
    if (first <= address && address < last && rights[0] == 'r' && (!writes || rights[1] == 'w')) address = last;
  }
  return address >= end;
}

}  // namespace

Memory::Memory(machine::AddressSpace& space, unsigned devices, uint64_t device_capacity)
    : space_(space), device_capacity_(device_capacity), device_arenas_(devices), graph_arenas_(devices) {}

Allocation Memory::footprint_of(Allocation allocation) {
  // No alignment exceeds the least gap, which also keeps allocations out of each other's pages of the host. The
  // program's smallest on the device need neither, and there may be very many.
  const bool is_tiny =
      allocation.kind == MemoryKind::device && allocation.owner == Owner::program && allocation.size < 128;
  const size_t least_gap = is_tiny ? granule : 4 << 10;
  constexpr size_t widest_gap = 1 << 20;
  if (!wants_gaps()) return allocation;
  const size_t gap = std::min(round_up(allocation.size, least_gap), widest_gap);
  allocation.address -= gap;
  allocation.size = round_up(allocation.size, least_gap) + 2 * gap;
  return allocation;
}

Address Memory::allocate(Allocation request, size_t alignment) {
  require(request.size != 0);
  request.has_synchronous_transfers = request.kind == MemoryKind::managed;
  require(request.size <= machine::AddressSpace::region_size, cudaErrorMemoryAllocation);
  if (Controller* controller = Controller::get()) {
    controller->allocates();
    give_back_retained();
  }
  {
    const std::scoped_lock lock(mutex_);
    const Allocation footprint = footprint_of(request);
    request.address = take(footprint, alignment) + (request.address - footprint.address);
    request.serial = ++last_serial_;
    allocations_.emplace(request.address, request);
  }
  if (Observer* observer = Observer::get()) observer->allocated(request);
  return request.address;
}

Address Memory::reserve(Allocation request, size_t alignment) {
  const std::optional<Address> address = space_.reserve(request.device, request.size, alignment);
  require(address.has_value(), cudaErrorMemoryAllocation);
  request.address = *address;
  return enter(request);
}

Address Memory::attach(Allocation request, int file, size_t file_size, size_t offset) {
  const std::optional<Address> address = space_.reserve(request.device, file_size, page_size);
  require(address && space_.attach(*address, file_size, file, true), cudaErrorMemoryAllocation);
  request.address = *address + offset;
  return enter(request);
}

Address Memory::enter(Allocation allocation) {
  if (Observer* observer = Observer::get()) observer->allocated(allocation);
  const std::scoped_lock lock(mutex_);
  allocation.serial = ++last_serial_;
  allocations_.emplace(allocation.address, allocation);
  return allocation.address;
}

Address Memory::take(const Allocation& footprint, size_t alignment) {
  if (!shares_a_page(footprint.size)) return map_pages(footprint, round_up(footprint.size, page_size));
  Arena& arena = arena_of(footprint);
  const size_t size = round_up(footprint.size, granule);
  if (const std::optional<Address> address = arena.small.take(size, alignment)) return *address;
  arena.small.add(arena.spare_page ? *arena.spare_page : map_pages(footprint, page_size), page_size);
  arena.spare_page.reset();
  return *arena.small.take(size, alignment);
}

void Memory::register_host(const Allocation& range) {
  require(range.address != 0 && range.size != 0 && range.address + range.size > range.address);
  const std::scoped_lock lock(mutex_);
  if (const auto next = allocations_.lower_bound(range.address + range.size); next != allocations_.begin()) {
    const Allocation& other = std::prev(next)->second;
    if (other.address + other.size > range.address) {
      fail(other.kind == MemoryKind::registered ? cudaErrorHostMemoryAlreadyRegistered : cudaErrorInvalidValue);
    }
  }
  require(!space_.device_of(range.address));
  if (!host_allows(range.address, range.size, (range.flags & cudaHostRegisterReadOnly) == 0))
    fail(cudaErrorInvalidValue, {"the range is not all mapped, or is read-only without cudaHostRegisterReadOnly"});
  space_.register_host({static_cast<std::byte*>(pointer_to(range.address)), range.size});
  if ((range.flags & cudaHostRegisterReadOnly) != 0)
    space_.grant(range.address, range.size, {~machine::DeviceSet{0}, 0});
  allocations_.emplace(range.address, range).first->second.serial = ++last_serial_;
  if (Observer* observer = Observer::get()) observer->allocated(range);
}

bool Memory::release(Address address, Task* task) {
  std::unique_lock lock(mutex_);
  const auto entry = allocations_.extract(address);
  if (!entry) return false;
  const Allocation& allocation = entry.mapped();
  if (Observer* observer = Observer::get()) {
    lock.unlock();
    observer->released(allocation, task);
    lock.lock();
  }
  space_.revoke(address);
  if (Controller* controller = Controller::get()) controller->released(allocation);
  if (allocation.kind == MemoryKind::registered) {
    space_.unregister_host(static_cast<std::byte*>(pointer_to(address)));
  } else if (allocation.owner >= Owner::mapping) {
    space_.unmap(address / page_size * page_size);
  } else if (Controller::get() != nullptr) {
    retained_.push_back(allocation);
  } else {
    retire(allocation);
  }
  return true;
}

void Memory::retire(const Allocation& allocation) {
  wants_gaps() ? put_to_rest(footprint_of(allocation)) : give_back(allocation);
}

void Memory::give_back_retained() {
  const std::scoped_lock lock(mutex_);
  for (const Allocation& allocation : retained_) retire(allocation);
  retained_.clear();
}

void Memory::give_back(const Allocation& footprint) {
  Arena& arena = arena_of(footprint);
  if (!shares_a_page(footprint.size)) {
    unmap_pages(arena, footprint.address, round_up(footprint.size, page_size));
  } else if (arena.small.add(footprint.address, round_up(footprint.size, granule)) == page_size) {
    const Address page = footprint.address - footprint.address % page_size;
    arena.small.remove(page);
    if (const auto older = std::exchange(arena.spare_page, page)) unmap_pages(arena, *older, page_size);
  }
}

// While it rests, a small allocation costs its memory. A large one costs only addresses, and none of the capacity.
void Memory::put_to_rest(const Allocation& footprint) {
  constexpr uint64_t budget = 128 << 20;
  constexpr uint64_t addresses_per_byte = 512;
  const auto own_pages = [](const Allocation& a) { return shares_a_page(a.size) ? 0 : round_up(a.size, page_size); };
  const auto cost = [](const Allocation& a) {
    return shares_a_page(a.size) ? a.size : std::max<uint64_t>(a.size / addresses_per_byte, 16 << 10);
  };
  if (own_pages(footprint) != 0) space_.discard(footprint.address, own_pages(footprint));
  arena_of(footprint).mapped -= own_pages(footprint);
  resting_.push_back(footprint);
  for (resting_cost_ += cost(footprint); resting_cost_ > budget; resting_.pop_front()) {
    const Allocation& oldest = resting_.front();
    resting_cost_ -= cost(oldest);
    arena_of(oldest).mapped += own_pages(oldest);
    give_back(oldest);
  }
}

void Memory::release_program_memory(unsigned device, std::optional<uint32_t> context) {
  std::vector<Address> addresses;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [address, allocation] : allocations_) {
      const bool is_in_context = !context || allocation.context == context;
      if (allocation.owner == Owner::program && allocation.device == device && is_in_context)
        addresses.push_back(address);
    }
  }
  for (const Address address : addresses) release(address);
}

void Memory::charge(unsigned device, size_t size) {
  const std::scoped_lock lock(mutex_);
  require(size <= device_capacity_ - device_arenas_[device].mapped, cudaErrorMemoryAllocation);
  device_arenas_[device].mapped += size;
}

void Memory::refund(unsigned device, size_t size) {
  const std::scoped_lock lock(mutex_);
  device_arenas_[device].mapped -= size;
}

void Memory::set_synchronous_transfers(Address start, bool is_on) {
  const std::scoped_lock lock(mutex_);
  require(allocations_.contains(start));
  allocations_[start].has_synchronous_transfers = is_on;
}

bool Memory::is_writable(Address address, size_t size) const {
  for (unsigned device = 0; device < device_arenas_.size(); ++device) {
    if (space_.find(address, size, {device}, true) != nullptr) return true;
  }
  return false;
}

std::optional<Allocation> Memory::find(Address address) const {
  const std::scoped_lock lock(mutex_);
  const auto next = allocations_.upper_bound(address);
  if (next == allocations_.begin() || !std::prev(next)->second.holds(address, 1)) return std::nullopt;
  return std::prev(next)->second;
}

uint64_t Memory::available(unsigned device) const {
  const std::scoped_lock lock(mutex_);
  return device_capacity_ - device_arenas_[device].mapped;
}

Memory::Arena& Memory::arena_of(const Allocation& allocation) {
  if (allocation.kind != MemoryKind::device) return host_arena_;
  return (allocation.owner == Owner::graph ? graph_arenas_ : device_arenas_)[allocation.device];
}

Address Memory::map_pages(const Allocation& request, size_t size) {
  Arena& arena = arena_of(request);
  const bool on_device = request.kind == MemoryKind::device;
  const uint64_t taken = request.owner == Owner::graph ? 0 : arena.mapped;
  require(!on_device || size <= device_capacity_ - taken, cudaErrorMemoryAllocation);
  const auto address = on_device ? space_.map_device(request.device, size) : space_.map_host_visible(size);
  require(address.has_value(), cudaErrorMemoryAllocation);
  arena.mapped += size;
  return *address;
}

void Memory::unmap_pages(Arena& arena, Address address, size_t size) {
  space_.unmap(address);
  arena.mapped -= size;
}

Buffer::Buffer(Memory& memory, const Allocation& request, size_t alignment)
    : memory_(&memory), address_(memory.allocate(request, alignment)), size_(request.size) {}

Buffer Buffer::zeroed(Memory& memory, const Allocation& request, size_t alignment) {
  Buffer buffer(memory, request, alignment);
  // Pages of its own are fresh, and stay free of cost while untouched.
  if (shares_a_page(request.size)) std::memset(buffer.bytes().data(), 0, request.size);
  return buffer;
}

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  std::swap(memory_, other.memory_);
  std::swap(address_, other.address_);
  std::swap(size_, other.size_);
  return *this;
}

Buffer::~Buffer() {
  if (memory_ != nullptr) memory_->release(address_);
}

std::span<std::byte> Buffer::bytes() const {
  if (memory_ == nullptr) return {};
  return {memory_->space().backing(address_, size_), size_};
}

}  // namespace drywarp::runtime
