// One virtual card: its parts, its peers and its errors.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "machine/machine.h"
#include "runtime/device/description.h"
#include "runtime/device/environment.h"
#include "runtime/device/limits.h"
#include "runtime/device_calls/heap.h"
#include "runtime/device_calls/output.h"
#include "runtime/graphs/graph_memory.h"
#include "runtime/memory/pool.h"
#include "runtime/streams/executor.h"
#include "runtime/streams/issue_order.h"
#include "runtime/streams/scheduler.h"
#include "support/settings.h"

namespace drywarp::runtime {

class Stream;
struct Platform;

// All members may be called from any thread.
class Device {
 public:
  Device(Platform& platform, unsigned index, DeviceDescription card);

  // What it shares with the other devices.
  const Settings& settings() const;
  const machine::Policy& policy() const;
  const CudaEnvironment& environment() const;
  machine::Machine& machine() const;
  Memory& memory() const;
  Scheduler& scheduler() const;
  IssueOrder& issue_order() const;

  unsigned index() const { return index_; }
  const DeviceDescription& card() const { return card_; }
  DeviceLimits& limits() { return limits_; }
  DevicePools& pools() { return pools_; }
  Executor& executor() { return executor_; }
  DeviceOutput& output() { return output_; }
  DeviceHeap& heap() { return heap_; }
  GraphMemory& graph_memory() { return graph_memory_; }

  TaskPtr submit(Work work, std::span<const TaskPtr> predecessors = {}, Origin origin = {});

  // Fails with a fault that the program has been told of. A fault becomes known only by waiting or asking, so that
  // which call reports it does not depend on timing.
  void require_usable() const;
  // After the program has waited for work, or asked about it: prints the kernels' output and fails with their error.
  void deliver_results();
  void synchronize();
  // Waits for all work, but reports nothing.
  void drain();
  // The tasks whose end is that of all work so far.
  std::vector<TaskPtr> last_tasks();
  // The state of a new context. The runtime has waited, and has dropped the objects that it keeps for this device.
  void reset();

  bool can_access(const Device& peer) const { return &peer != this && card().peer_access; }
  void enable_peer(const Device& peer);
  void disable_peer(const Device& peer);
  machine::Reach reach() const { return {index(), enabled_peers_}; }
  // Pools, graphs and mappings grant access allocation by allocation.
  bool can_reach(Address address) const;

  Stream& legacy_stream() { return *legacy_stream_; }

  // The streams that may have unfinished work. These two need the issue lock.
  std::span<const std::shared_ptr<Stream>> busy_streams();
  void add_busy_stream(std::shared_ptr<Stream> stream);

  std::atomic<unsigned> flags = 0;  // of which only cudaDeviceSyncMemops has an effect
  std::atomic<cudaFuncCache> cache_preference = cudaFuncCachePreferNone;

 private:
  Platform& platform_;
  unsigned index_;
  DeviceDescription card_;
  DeviceLimits limits_;
  DevicePools pools_{*this};
  Executor executor_{*this};
  DeviceOutput output_;
  DeviceHeap heap_;
  GraphMemory graph_memory_;

  std::atomic<cudaError_t> known_fault_ = cudaSuccess;
  std::atomic<machine::DeviceSet> enabled_peers_ = 0;

  std::shared_ptr<Stream> legacy_stream_;
  std::vector<std::shared_ptr<Stream>> busy_streams_;
};

}  // namespace drywarp::runtime
