#include "runtime/device/device.h"

#include <algorithm>
#include <bit>

#include "runtime/platform.h"
#include "runtime/status.h"
#include "runtime/streams/stream.h"

namespace drywarp::runtime {

Device::Device(Platform& platform, unsigned index, DeviceDescription card)
    : platform_(platform),
      index_(index),
      card_(std::move(card)),
      limits_(card_, platform.memory, index),
      heap_(platform.memory, index),
      graph_memory_(platform.memory, index),
      legacy_stream_(std::make_shared<Stream>(*this, Stream::Kind::legacy)) {}

const Settings& Device::settings() const { return platform_.settings; }
const machine::Policy& Device::policy() const { return platform_.policy; }
const CudaEnvironment& Device::environment() const { return platform_.environment; }
machine::Machine& Device::machine() const { return platform_.machine; }
Memory& Device::memory() const { return platform_.memory; }
Scheduler& Device::scheduler() const { return platform_.scheduler; }
IssueOrder& Device::issue_order() const { return platform_.issue_order; }

TaskPtr Device::submit(Work work, std::span<const TaskPtr> predecessors, Origin origin) {
  return scheduler().submit(executor_, std::move(work), predecessors, origin);
}

void Device::require_usable() const {
  if (const cudaError_t fault = known_fault_; fault != cudaSuccess) fail(fault);
}

void Device::deliver_results() {
  output_.flush();
  for (const auto& pool : pools_.all()) pool->trim_to_threshold();
  cudaError_t none = cudaSuccess;
  known_fault_.compare_exchange_strong(none, executor_.fault());
  require_usable();
  if (const cudaError_t error = executor_.take_internal_error(); error != cudaSuccess) fail(error);
}

void Device::synchronize() {
  issue_order().require_no_capture_on(*this);
  drain();
  deliver_results();
}

void Device::drain() {
  for (const TaskPtr& task : last_tasks()) scheduler().wait(*task);
}

std::vector<TaskPtr> Device::last_tasks() {
  const auto lock = issue_order().lock();
  std::vector<TaskPtr> tasks;
  for (const auto& stream : busy_streams()) tasks.push_back(stream->last_task());
  return tasks;
}

void Device::reset() {
  output_.flush();
  heap_.reset();
  graph_memory_.reset();
  memory().release_program_memory(index_);
  pools_.reset();
  limits_.reset();
  executor_.take_internal_error();
  // As on a card, only a new process recovers from a fault.
  if (executor_.fault() != cudaSuccess) known_fault_ = cudaErrorDevicesUnavailable;
  enabled_peers_ = 0;
  flags = 0;
  cache_preference = cudaFuncCachePreferNone;
}

bool Device::can_reach(Address address) const { return memory().space().find(address, 1, reach(), false) != nullptr; }

void Device::enable_peer(const Device& peer) {
  require(can_access(peer), cudaErrorPeerAccessUnsupported);
  const auto bit = machine::DeviceSet{1} << peer.index();
  require((enabled_peers_.fetch_or(bit) & bit) == 0, cudaErrorPeerAccessAlreadyEnabled);
}

void Device::disable_peer(const Device& peer) {
  const auto bit = machine::DeviceSet{1} << peer.index();
  require((enabled_peers_.fetch_and(~bit) & bit) != 0, cudaErrorPeerAccessNotEnabled);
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
