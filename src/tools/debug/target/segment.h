// Runs a launch's clusters on one thread, in an order that repeats.
#pragma once

#include <deque>
#include <map>

#include "debug_target/forms.h"
#include "debug_target/journal.h"
#include "isa/memory/deferred_atomics.h"
#include "machine/execution/cluster.h"

namespace drywarp::debug {

// A launch, with what must be remembered to run any part of it again.
struct Subject {
  // What an external function did, which is not to print or allocate twice.
  struct Call {
    std::optional<uint64_t> result;
    std::vector<std::pair<uint64_t, std::vector<std::byte>>> writes;
    std::optional<isa::FaultKind> fault;
  };

  struct Finding {
    uint64_t cluster = 0;    // the first of its segment
    uint64_t statement = 0;  // counts those of the segment
    std::optional<uint32_t> thread;
    std::string message;
  };

  Launched info;
  machine::Launch launch;
  Forms& forms;
  const machine::AddressSpace& space;
  machine::Tiering& compiling;
  machine::Tiering& interpreting;

  std::map<Thread, std::vector<Call>> calls;
  std::map<uint64_t, uint64_t> wide_segments;  // the first and the end of those that have several clusters
  std::vector<Finding> findings;

  uint64_t clusters() const { return launch.grid.volume() / launch.cluster.value_or(isa::Dim3{}).volume(); }
  uint64_t cluster_of(uint64_t block) const;
  // As far as is known yet.
  uint64_t segment_of(uint64_t cluster) const;
  uint64_t end_of(uint64_t segment) const {
    return wide_segments.contains(segment) ? wide_segments.at(segment) : segment + 1;
  }
};

constexpr uint64_t rank_in(isa::Dim3 extent, isa::Dim3 point) {
  return (uint64_t{point.z} * extent.y + point.y) * extent.x + point.x;
}

inline Thread thread_of(const isa::Warp& warp, unsigned lane) {
  return {rank_in(warp.grid().size, warp.block->index), warp.index * isa::warp_size + lane};
}

// A segment begins with one cluster, takes on the next ones only while it polls, and ends when none is left.
class Segment : protected Listener {
 public:
  enum class End : uint8_t { finished, failed, abandoned };

  Segment(Subject& subject, machine::Kernel& kernel, machine::Tiering& tiering,
          std::shared_ptr<machine::GridObserver> observer = nullptr);
  virtual ~Segment() = default;

  Subject& subject() const { return subject_; }
  const machine::Grid& grid() const { return grid_; }
  uint64_t first() const { return first_; }
  // The cluster after the last that has started.
  uint64_t end() const { return end_; }
  const std::optional<machine::Failure>& failure() const { return failure_; }
  const isa::Fault& fault() const { return fault_; }
  // The running one first. They stay after a failure.
  const std::deque<std::unique_ptr<machine::Cluster>>& resident() const { return resident_; }

 protected:
  // Its writes go into the journal.
  End run(uint64_t first, Journal& journal);

  // Called before each turn of a cluster.
  virtual void turn_begins() {}
  // For that function or a probe.
  [[noreturn]] void abandon();
  void save(uint64_t address, uint64_t size) { journal_->save(subject_.space, address, size); }

  void call(machine::ExternalCall& call, const machine::ExternalFunctions::mapped_type& function) override;

 private:
  void start_cluster();
  std::optional<machine::Progress> take_turns();
  machine::Progress run_patiently();

  Subject& subject_;
  machine::Grid grid_;
  Journal* journal_ = nullptr;
  uint64_t first_ = 0;
  uint64_t end_ = 0;
  std::deque<std::unique_ptr<machine::Cluster>> resident_;
  std::unique_ptr<machine::Cluster> spare_;
  isa::DeferredAtomics deferred_;
  std::optional<std::mt19937_64> random_;
  std::map<Thread, size_t> calls_made_;
  bool is_abandoned_ = false;
  isa::Fault fault_;
  std::optional<machine::Failure> failure_;
};

}  // namespace drywarp::debug
