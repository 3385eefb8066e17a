// What tells a thread that operations in flight have completed: the waits for their groups, and mbarriers.
#pragma once

#include <deque>
#include <unordered_map>

#include "check/races/advice.h"
#include "check/races/ordering.h"
#include "isa/async/mbarrier.h"

namespace drywarp::check {

class Operations {
 public:
  Operations(Context& context, Ordering& ordering);

  void start_cluster();

  void commit(const isa::Warp& warp, isa::Mask lanes, isa::Completion kind);
  void wait(const isa::Warp& warp, isa::Mask lanes, SiteId site, isa::GroupControl control, uint32_t kept);
  // Before an operation's accesses are checked.
  void issue(const isa::Warp& warp, SiteId site);
  // The operation that is about to be issued is going to signal the barrier.
  void add_signal(const isa::Warp& warp, SiteId site, const isa::Mbarrier* barrier, bool follows_queue);
  void completed(uint64_t id);
  // Whether the latest product of a site is still in flight.
  bool is_multiplying(const isa::Warp& warp, SiteId site) const;

  void initialize(const isa::Mbarrier* barrier) { barriers_[barrier] = {.waits = std::vector<Wait>(warps_.size())}; }
  void invalidate(const isa::Mbarrier* barrier) { barriers_.erase(barrier); }
  bool is_initialized(const isa::Mbarrier* barrier) const { return barriers_.contains(barrier); }
  // These two follow the instruction.
  void arrived(const isa::Mbarrier* barrier, const Clock& past);
  void tested(const isa::Warp& warp, SiteId site, const isa::Mbarrier* barrier, bool is_complete);

  // For a race within the launch. Nothing unless an operation or an mbarrier has a part in it.
  std::optional<Advice> advise(const Party& earlier, const Party& later) const;
  // Nothing unless a thread waits at an mbarrier.
  std::optional<std::string> explain_deadlock() const;

 private:
  struct Wait {
    std::optional<SiteId> site;
    uint64_t phases = 0;    // that had ended
    bool is_stale = false;  // the warp had seen them all end before
    bool has_failed = false;
  };
  struct Barrier {
    uint64_t phases = 0;
    Clock arriving, ended;
    std::vector<Wait> waits;  // each warp's latest
  };
  struct Commit {
    isa::Mask lanes = 0;
    uint64_t epoch = 0;
  };
  struct GroupWait {
    SiteId site = 0;
    uint32_t kept = 0;
    uint64_t epoch = 0;
  };
  // The latest of each, in order.
  struct Groups {
    std::deque<Commit> commits;
    std::deque<GroupWait> waits;
  };
  struct Signalled {
    const isa::Mbarrier* barrier = nullptr;
    uint64_t phases = 0;  // that had ended when the operation was issued
  };
  struct WarpState {
    std::array<Groups, 3> groups;  // of cp.async, of bulk copies and of wgmma
    uint64_t product_groups = 0, awaited_product_groups = 0;
    std::unordered_map<SiteId, uint64_t> product_group_of;
    std::unordered_map<uint64_t, Signalled> signals;  // by the operation's agent
    const isa::Mbarrier* latest_barrier = nullptr;    // that it has waited at
  };
  // What the four warps knew at each of their latest commits.
  using Warpgroup = std::array<Clock, 16>;

  static size_t index_of(isa::Completion kind) {
    return kind == isa::Completion::group ? 0 : kind == isa::Completion::bulk_group ? 1 : 2;
  }
  Clock& product_group(const isa::Warp& warp, uint64_t number);

  // operations_advice.cpp
  Advice advise_on_group(const Party& operation, const Party& later) const;
  Advice advise_on_signal(const Party& operation, const Party& later) const;
  const Wait* latest_wait(const Party& thread, const isa::Mbarrier* barrier) const;
  const Signalled* signal_of(const Party& operation) const;
  Advice advise_on_parity(const Wait& wait) const;

  Context& context_;
  Ordering& ordering_;
  std::vector<WarpState> warps_;
  std::unordered_map<size_t, Warpgroup> warpgroups_;  // by the first warp
  std::unordered_map<const isa::Mbarrier*, Barrier> barriers_;
  std::unordered_multimap<uint64_t, std::pair<const isa::Mbarrier*, Clock>> signals_;  // by the operation's id
};

}  // namespace drywarp::check
