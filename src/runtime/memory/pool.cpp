#include "runtime/memory/pool.h"

#include "runtime/device/device.h"
#include "runtime/observer.h"
#include "runtime/status.h"
#include "runtime/streams/stream.h"

namespace drywarp::runtime {
namespace {

bool is_reuse_policy(cudaMemPoolAttr which) {
  return which >= cudaMemPoolReuseFollowEventDependencies && which <= cudaMemPoolReuseAllowInternalDependencies;
}

}  // namespace

Address MemoryPool::allocate(size_t size, Stream& stream) {
  if (sharing == Sharing::imported) fail(cudaErrorInvalidValue, {"an imported pool cannot allocate"});
  Address address = 0;
  stream.issue(
      [&](auto after) {
        address = take(size, stream.id());
        return stream.device().submit(Marker{}, after);
      },
      1,
      [&] {
        const auto buffer = device_.graph_memory().reserve(size);
        address = buffer->address();
        const std::scoped_lock lock(mutex_);
        grant(*buffer);
        return AllocateMemory{&device_, buffer};
      });
  return address;
}

bool MemoryPool::holds(Address address) const {
  const std::scoped_lock lock(mutex_);
  return used_blocks_.contains(address);
}

void MemoryPool::release(Address address, Stream* stream) {
  const std::shared_ptr<MemoryPool> self = shared_from_this();
  require(holds(address));
  const auto end_life = [self, address](Task& own) {
    if (Observer* observer = Observer::get()) {
      if (const auto allocation = self->device_.memory().find(address)) observer->released(*allocation, &own);
    }
    return TaskPtr();
  };
  if (stream == nullptr) return put_back(address, 0, device_.submit(Steps{end_life}, device_.last_tasks()));
  stream->issue(
      [&](auto after) {
        TaskPtr freed = stream->device().submit(Steps{end_life}, after);
        put_back(address, stream->id(), freed);
        return freed;
      },
      1, []() -> Operation { fail(cudaErrorInvalidValue, {"a capture can free only what a graph has allocated"}); });
}

void MemoryPool::trim_to(uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  release_idle_blocks(bytes);
}

void MemoryPool::trim_to_threshold() {
  const std::scoped_lock lock(mutex_);
  release_idle_blocks(release_threshold_);
}

void MemoryPool::reset() {
  const std::scoped_lock lock(mutex_);
  used_blocks_.clear();
  free_blocks_.clear();
  used_ = reserved_ = {};
}

uint64_t MemoryPool::attribute(cudaMemPoolAttr which) const {
  const std::scoped_lock lock(mutex_);
  switch (which) {
    case cudaMemPoolAttrReleaseThreshold: return release_threshold_;
    case cudaMemPoolAttrReservedMemCurrent: return round_up(reserved_.current, pool_chunk);
    case cudaMemPoolAttrReservedMemHigh: return round_up(reserved_.high, pool_chunk);
    case cudaMemPoolAttrUsedMemCurrent: return used_.current;
    case cudaMemPoolAttrUsedMemHigh: return used_.high;
    default: require(is_reuse_policy(which)); return uint64_t(reuse_policies_[which - 1]);
  }
}

void MemoryPool::set_attribute(cudaMemPoolAttr which, uint64_t value) {
  const std::scoped_lock lock(mutex_);
  if (is_reuse_policy(which)) {
    reuse_policies_[which - 1] = value != 0;
  } else if (which == cudaMemPoolAttrReleaseThreshold) {
    release_threshold_ = value;
  } else {
    require(value == 0 && (which == cudaMemPoolAttrReservedMemHigh || which == cudaMemPoolAttrUsedMemHigh));
    Gauge& gauge = which == cudaMemPoolAttrUsedMemHigh ? used_ : reserved_;
    gauge.high = gauge.current;
  }
}

cudaMemAccessFlags MemoryPool::access(const Device& from) const {
  const std::scoped_lock lock(mutex_);
  const bool allowed = &from == &device_ || (accessors_ >> from.index() & 1) != 0;
  return allowed ? cudaMemAccessFlagsProtReadWrite : cudaMemAccessFlagsProtNone;
}

void MemoryPool::set_access(Device& from, cudaMemAccessFlags flags) {
  const bool allowed = flags == cudaMemAccessFlagsProtReadWrite;
  require(flags != cudaMemAccessFlagsProtRead, cudaErrorNotSupported);
  require(allowed || flags == cudaMemAccessFlagsProtNone);
  require(allowed ? &from == &device_ || from.can_access(device_) : &from != &device_, cudaErrorInvalidDevice);
  const std::scoped_lock lock(mutex_);
  const auto bit = machine::DeviceSet{1} << from.index();
  accessors_ = allowed ? accessors_ | bit : accessors_ & ~bit;
  for (const auto& [address, block] : used_blocks_) grant(block.buffer);
}

void MemoryPool::grant(Address address, size_t size) const {
  const std::scoped_lock lock(mutex_);
  device_.memory().space().grant(address, size, {accessors_, accessors_});
}

void MemoryPool::grant(const Buffer& buffer) const {
  device_.memory().space().grant(buffer.address(), round_up(buffer.size(), Memory::granule), {accessors_, accessors_});
}

Address MemoryPool::take(size_t size, uint64_t stream) {
  const std::scoped_lock lock(mutex_);
  require(max_size_ == 0 || (size <= max_size_ && used_.current <= max_size_ - size), cudaErrorMemoryAllocation);
  Buffer buffer = find_or_make(size, stream);
  const Address address = buffer.address();
  grant(buffer);
  used_blocks_.emplace(address, UsedBlock{std::move(buffer), size, shared_from_this()});
  used_.add(size);
  return address;
}

Buffer MemoryPool::find_or_make(size_t size, uint64_t stream) {
  for (auto entry = free_blocks_.lower_bound(size); entry != free_blocks_.end() && entry->first / 2 <= size; ++entry) {
    const FreeBlock& block = entry->second;
    if (!wants_gaps() && (block.stream == stream || !block.freed || block.freed->done())) {
      return std::move(free_blocks_.extract(entry).mapped().buffer);
    }
  }
  // Blocks that fit no request must not pile up in a program that never synchronizes.
  release_idle_blocks(wants_gaps() ? 0 : std::max(release_threshold_, 2 * used_.high));
  Memory& memory = device_.memory();
  if (size > memory.available(device_.index())) release_idle_blocks(0);
  Buffer buffer(memory, {.size = size, .owner = Owner::pool, .device = device_.index()});
  reserved_.add(size);
  return buffer;
}

void MemoryPool::put_back(Address address, uint64_t stream, TaskPtr freed) {
  const std::scoped_lock lock(mutex_);
  auto entry = used_blocks_.extract(address);
  require(!entry.empty());
  UsedBlock& block = entry.mapped();
  used_.current -= block.requested;
  const size_t size = block.buffer.size();
  free_blocks_.emplace(size, FreeBlock{std::move(block.buffer), stream, std::move(freed)});
}

void MemoryPool::release_idle_blocks(uint64_t bytes_to_keep) {
  std::erase_if(free_blocks_, [&](const auto& entry) {
    const auto& [size, block] = entry;
    if (reserved_.current - size < bytes_to_keep || (block.freed && !block.freed->done())) return false;
    reserved_.current -= size;
    return true;
  });
}

std::shared_ptr<MemoryPool> DevicePools::current() const {
  const std::scoped_lock lock(mutex_);
  return current_;
}

void DevicePools::set_current(std::shared_ptr<MemoryPool> pool) {
  const std::scoped_lock lock(mutex_);
  current_ = std::move(pool);
}

std::vector<std::shared_ptr<MemoryPool>> DevicePools::all() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<MemoryPool>> living;
  for (const auto& entry : all_) {
    if (auto pool = entry.lock()) living.push_back(std::move(pool));
  }
  return living;
}

std::shared_ptr<MemoryPool> DevicePools::holding(Address address) const {
  for (const auto& pool : all()) {
    if (pool->holds(address)) return pool;
  }
  return nullptr;
}

void DevicePools::add(const std::shared_ptr<MemoryPool>& pool) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(all_, [](const auto& entry) { return entry.expired(); });
  all_.push_back(pool);
}

void DevicePools::reset() {
  for (const auto& pool : all()) pool->reset();
  set_current(default_);
}

}  // namespace drywarp::runtime
