// One virtual card with its context: streams, limits, peers, pools and errors.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <vector>

#include "runtime/device/description.h"
#include "runtime/device_calls/heap.h"
#include "runtime/device_calls/output.h"
#include "runtime/graphs/graph_memory.h"
#include "runtime/platform.h"
#include "runtime/streams/executor.h"

namespace drywarp::runtime {

class MemoryPool;
class Stream;

// All members may be called from any thread.
class Device {
 public:
  Device(Platform& platform, unsigned index, DeviceDescription card);

  Platform& platform() const { return platform_; }
  unsigned index() const { return index_; }
  const DeviceDescription& card() const { return card_; }
  Executor& executor() { return executor_; }
  DeviceOutput& output() { return output_; }
  DeviceHeap& heap() { return heap_; }
  GraphMemory& graph_memory() { return graph_memory_; }

  TaskPtr submit(Work work, std::span<const TaskPtr> predecessors = {});

  // Fails with a fault that the program has been told of. A fault becomes known only by waiting or asking, so that
  // which call reports it does not depend on timing.
  void require_usable() const;
  // After the program has waited for work, or asked about it: prints the kernels' output and fails with their error.
  void deliver_results();
  void synchronize();
  // Waits for all work, but reports nothing.
  void drain();
  // The state of a new context. The runtime has waited, and has dropped the objects that it keeps for this device.
  void reset();

  size_t limit(cudaLimit which) const;
  // A launch raises the limit to what its kernel is known to need, and it stays there.
  void grow_stack(size_t size);
  void set_limit(cudaLimit which, size_t value);

  bool can_access(const Device& peer) const { return &peer != this && card().peer_access; }
  void enable_peer(const Device& peer);
  void disable_peer(const Device& peer);
  machine::Reach reach() const { return {index(), enabled_peers_}; }
  // Pools, graphs and mappings grant access allocation by allocation.
  bool can_reach(Address address) const;

  Stream& legacy_stream() { return *legacy_stream_; }
  const std::shared_ptr<MemoryPool>& default_pool() const { return default_pool_; }
  std::shared_ptr<MemoryPool> current_pool() const;
  void set_current_pool(std::shared_ptr<MemoryPool> pool);
  std::vector<std::shared_ptr<MemoryPool>> pools() const;
  void add_pool(const std::shared_ptr<MemoryPool>& pool);

  // The streams that may have unfinished work. These two need the platform's issue lock.
  std::span<const std::shared_ptr<Stream>> busy_streams();
  void add_busy_stream(std::shared_ptr<Stream> stream);

  // Preferences that change no result.
  std::atomic<unsigned> flags = 0;
  std::atomic<cudaFuncCache> cache_preference = cudaFuncCachePreferNone;

 private:
  void set_default_limits();

  Platform& platform_;
  unsigned index_;
  DeviceDescription card_;
  Executor executor_{*this};
  DeviceOutput output_;
  DeviceHeap heap_;
  GraphMemory graph_memory_;

  std::atomic<cudaError_t> known_fault_ = cudaSuccess;
  std::array<std::atomic<size_t>, cudaLimitPersistingL2CacheSize + 1> limits_;
  std::atomic<machine::DeviceSet> enabled_peers_ = 0;

  std::shared_ptr<Stream> legacy_stream_;
  std::vector<std::shared_ptr<Stream>> busy_streams_;

  mutable std::mutex pools_mutex_;
  std::vector<std::weak_ptr<MemoryPool>> pools_;
  std::shared_ptr<MemoryPool> default_pool_;
  std::shared_ptr<MemoryPool> current_pool_;
};

}  // namespace drywarp::runtime
