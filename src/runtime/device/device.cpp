#include "runtime/device/device.h"

#include <algorithm>
#include <bit>

#include "runtime/graphs/capture.h"
#include "runtime/memory/pool.h"
#include "runtime/status.h"
#include "runtime/streams/stream.h"

namespace drywarp::runtime {

Device::Device(Platform& platform, unsigned index, DeviceDescription card)
    : platform_(platform),
      index_(index),
      card_(std::move(card)),
      heap_(platform.memory, index),
      graph_memory_(platform.memory, index),
      legacy_stream_(std::make_shared<Stream>(*this, Stream::Kind::legacy)),
      default_pool_(std::make_shared<MemoryPool>(*this)),
      current_pool_(default_pool_) {
  add_pool(default_pool_);
  set_default_limits();
}

TaskPtr Device::submit(Work work, std::span<const TaskPtr> predecessors) {
  return platform_.scheduler.submit(executor_, std::move(work), predecessors);
}

void Device::require_usable() const {
  require(!Executor::in_host_function(), cudaErrorNotPermitted);
  if (const cudaError_t fault = known_fault_; fault != cudaSuccess) fail(fault);
}

void Device::deliver_results() {
  output_.flush();
  for (const auto& pool : pools()) pool->trim_to_threshold();
  cudaError_t none = cudaSuccess;
  known_fault_.compare_exchange_strong(none, executor_.fault());
  require_usable();
  if (const cudaError_t shortcoming = executor_.take_shortcoming(); shortcoming != cudaSuccess) fail(shortcoming);
}

void Device::synchronize() {
  {
    const std::scoped_lock lock(platform_.issue_mutex);
    for (const auto& capture : platform_.captures) {
      if (capture->involves(*this)) capture->invalidate(cudaErrorStreamCaptureUnsupported);
    }
  }
  drain();
  deliver_results();
}

void Device::drain() {
  std::vector<TaskPtr> last_tasks;
  {
    const std::scoped_lock lock(platform_.issue_mutex);
    for (const auto& stream : busy_streams()) last_tasks.push_back(stream->last_task());
  }
  for (const TaskPtr& task : last_tasks) platform_.scheduler.wait(*task);
}

void Device::reset() {
  output_.flush();
  heap_.reset();
  graph_memory_.reset();
  platform_.memory.release_program_memory(index_);
  for (const auto& pool : pools()) pool->reset();
  set_current_pool(default_pool_);
  set_default_limits();
  executor_.take_shortcoming();
  // As on a card, only a new process recovers from a fault.
  if (executor_.fault() != cudaSuccess) known_fault_ = cudaErrorDevicesUnavailable;
  enabled_peers_ = 0;
  flags = 0;
  cache_preference = cudaFuncCachePreferNone;
}

void Device::set_default_limits() {
  limits_[cudaLimitStackSize] = 1024;
  limits_[cudaLimitPrintfFifoSize] = size_t(card_[cudaDevAttrMultiProcessorCount]) << 16;
  limits_[cudaLimitMallocHeapSize] = 8 << 20;
  limits_[cudaLimitDevRuntimeSyncDepth] = 2;
  limits_[cudaLimitDevRuntimePendingLaunchCount] = 2048;
  limits_[cudaLimitMaxL2FetchGranularity] = 64;
  limits_[cudaLimitPersistingL2CacheSize] = size_t(card_[cudaDevAttrMaxPersistingL2CacheSize]) * 3 / 10;
}

size_t Device::limit(cudaLimit which) const {
  require(size_t(which) < limits_.size());
  require(which != cudaLimitDevRuntimeSyncDepth || card_.architecture() < 90, cudaErrorUnsupportedLimit);
  return limits_[which];
}

void Device::set_limit(cudaLimit which, size_t value) {
  limit(which);
  switch (which) {
    case cudaLimitStackSize:
      require(value <= 512 << 10);
      value = round_up(value, 16);
      break;
    case cudaLimitMallocHeapSize:
      require(!heap_.in_use());
      require(value <= card_.memory, cudaErrorMemoryAllocation);
      value = std::max<size_t>(value, 4 << 20);
      break;
    case cudaLimitMaxL2FetchGranularity: require(value <= 128); break;
    case cudaLimitPersistingL2CacheSize: {
      const size_t most = card_[cudaDevAttrMaxPersistingL2CacheSize];
      const size_t way = std::max(card_[cudaDevAttrL2CacheSize] / 16, 1);
      require(value <= most);
      value = std::min(most, (value + way - 1) / way * way);
      break;
    }
    default: break;
  }
  limits_[which] = value;
}

void Device::grow_stack(size_t size) {
  if (size > limit(cudaLimitStackSize)) set_limit(cudaLimitStackSize, std::min<size_t>(size, machine::max_stack_size));
}

bool Device::can_reach(Address address) const {
  return platform().memory.space().find(address, 1, reach(), false) != nullptr;
}

void Device::enable_peer(const Device& peer) {
  require(can_access(peer), cudaErrorPeerAccessUnsupported);
  const auto bit = machine::DeviceSet{1} << peer.index();
  require((enabled_peers_.fetch_or(bit) & bit) == 0, cudaErrorPeerAccessAlreadyEnabled);
}

void Device::disable_peer(const Device& peer) {
  const auto bit = machine::DeviceSet{1} << peer.index();
  require((enabled_peers_.fetch_and(~bit) & bit) != 0, cudaErrorPeerAccessNotEnabled);
}

std::shared_ptr<MemoryPool> Device::current_pool() const {
  const std::scoped_lock lock(pools_mutex_);
  return current_pool_;
}

void Device::set_current_pool(std::shared_ptr<MemoryPool> pool) {
  const std::scoped_lock lock(pools_mutex_);
  current_pool_ = std::move(pool);
}

std::vector<std::shared_ptr<MemoryPool>> Device::pools() const {
  const std::scoped_lock lock(pools_mutex_);
  std::vector<std::shared_ptr<MemoryPool>> living;
  for (const auto& entry : pools_) {
    if (auto pool = entry.lock()) living.push_back(std::move(pool));
  }
  return living;
}

void Device::add_pool(const std::shared_ptr<MemoryPool>& pool) {
  const std::scoped_lock lock(pools_mutex_);
  std::erase_if(pools_, [](const auto& entry) { return entry.expired(); });
  pools_.push_back(pool);
}

std::span<const std::shared_ptr<Stream>> Device::busy_streams() {
  std::erase_if(busy_streams_, [](const auto& stream) { return stream->forget_if_done(); });
  return busy_streams_;
}

void Device::add_busy_stream(std::shared_ptr<Stream> stream) {
  // A program may create and destroy streams for ever without once looking at them all.
  if (busy_streams_.size() >= 64 && std::has_single_bit(busy_streams_.size())) busy_streams();
  busy_streams_.push_back(std::move(stream));
}

}  // namespace drywarp::runtime
