// All the checkers of one running cluster, and the order in which an access passes through them.
#pragma once

#include "check/probes/footprints.h"
#include "check/races/convergence.h"
#include "check/races/obligations.h"
#include "check/races/proxies.h"
#include "check/races/races.h"
#include "check/races/remote_accesses.h"

namespace drywarp::check {

// Where the taints of a load, a store or an atomic are among its probe's operands.
struct TaintOperands {
  uint8_t address = 0;  // those of the stored values follow
  uint8_t values = 0;
  uint8_t first_result = 0;
  uint8_t results = 0;
};

// Probes reach the checkers as members. Any of them may be left by a fault, so what needs a destructor is kept here.
class ClusterChecker final : public machine::ClusterObserver {
 public:
  ClusterChecker(Process& process, std::shared_ptr<Activity> activity, const machine::Grid& grid, Listener listener);

  static ClusterChecker& of(const isa::Warp& warp) { return machine::ClusterObserver::of<ClusterChecker>(warp); }

  // Runs the probe's subject, which makes `access`. It is for code that runs on the host's best vectors.
  void transfer(const machine::Probe& probe, const isa::Operation& operation, isa::Warp& warp, isa::Mask active,
                const Access& access, TaintOperands operands);
  // Holds an access against the earlier ones, and records it.
  void check_order(const Access& access, const Group& group) {
    if (!finds_races_) return;
    proxies.check(access, group);
    if (group.region->is_shared() && group.rank != access.warp->block->cluster_rank) {
      remote_accesses.note(access, group);
      if (access.reads && ordering.knows_other_blocks(*access.warp)) obligations.reads_remotely(access, group);
    }
    races.check(access, group);
  }
  // Valid until the next probe, and after a fault.
  const isa::Operation& subject_of(const machine::Probe& probe, const isa::Operation& operation) {
    return subject_ = probe.subject_of(operation);
  }
  void run_subject(const machine::Probe& probe, const isa::Operation& operation, isa::Warp& warp, isa::Mask active);

  void use_images(const isa::Warp& warp, isa::Mask active, SiteId site, const isa::Lanes<uint64_t>& handles);

  void started(const machine::Cluster& cluster) override;
  void finished() override { end(true); }
  void faulted(const machine::Cluster& cluster, const isa::Fault& fault) override;
  void deadlocked(const machine::Cluster& cluster) override;
  void barrier_passed(const isa::Block& block, uint32_t barrier, uint32_t waiters, bool is_whole) override;
  void cluster_barrier_passed() override { ordering.cluster_barrier_passed(); }
  void operation_completed(uint64_t id, isa::Mask /*lanes*/) override { operations.completed(id); }
  void local_copied(const isa::Warp& warp, isa::Mask lanes, uint32_t from, uint32_t to, uint32_t size) override;
  void external_access(const isa::Warp& warp, unsigned lane, uint64_t address, size_t size, bool writes) override;

  Context context;
  Bounds bounds;
  Ordering ordering;
  Operations operations;
  Obligations obligations;
  Races races;
  Proxies proxies;
  RemoteAccesses remote_accesses;
  LocalMemory local;
  Unwritten unwritten;
  Convergence convergence;
  Footprints footprints;
  SiteId call_site = 0;  // of the latest call of an external function

 private:
  void end(bool is_complete);
  [[gnu::noinline]] void transfer_with_care(const machine::Probe& probe, const isa::Operation& operation,
                                            isa::Warp& warp, isa::Mask active, const Access& access,
                                            TaintOperands operands, Group* only);
  // For a group in a region, before the subject runs.
  void prepare(const Access& access, const Group& group);
  [[gnu::noinline]] void prepare_strong_access(const Access& access, const Group& group);
  std::optional<Finding> explain(const machine::Cluster& cluster, const isa::Fault& fault) const;

  const bool finds_races_;
  bool has_left_frame_ = false;  // in the latest access
  isa::Operation subject_;
  std::set<uint64_t> images_;  // that the launch is known to use
  std::unique_lock<std::mutex> strong_access_;
};

}  // namespace drywarp::check
