// Passes an instruction that is no plain load, store or atomic through the checkers.
#pragma once

#include "check/memory/taint_trial.h"

namespace drywarp::check {

class ClusterChecker;

class Footprints {
 public:
  explicit Footprints(ClusterChecker& checker);

  // Runs `subject`, whose probe has `taints` among its operands.
  void run(const isa::Operation& subject, isa::Warp& warp, isa::Mask active, SiteId site, const TaintLayout& taints);

 private:
  // Calls `visit(access, group)` for the stretches of a described access, up to 32 at a time.
  template <class Visit>
  void for_each_group(const isa::Access& described, const Visit& visit);
  void check_data(const isa::Access& described);
  void check_signal(const isa::Access& described);
  void run_with_signals();
  void report_uninitialized(unsigned lane);

  ClusterChecker& checker_;
  TaintTrial trial_;

  // Of the present instruction.
  const isa::Operation* subject_ = nullptr;
  isa::Warp* warp_ = nullptr;
  isa::Mask active_ = 0;
  SiteId site_ = 0;
  bool has_unwritten_ = false, has_strayed_ = false;
  std::vector<std::pair<const isa::Mbarrier*, isa::Mask>> barriers_;
  Clock past_;
};

}  // namespace drywarp::check
