// One launch, from the tallies of its threads to its result.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "profile/card.h"
#include "profile/count/tally.h"
#include "profile/model/caches.h"
#include "profile/model/timeline.h"
#include "runtime/modules/kernel_launch.h"

namespace drywarp::profile {

// What the models make of a launch's counts.
struct Estimate {
  std::vector<SiteFlow> flows;
  Timing timing;
  std::vector<double> nanoseconds;  // by place
};

// The models can take longer than a launch does, and programs repeat their launches. So a kernel keeps some estimates,
// by a hash of all that they follow from.
struct Estimates {
  static constexpr size_t capacity = 64;

  std::mutex mutex;
  std::map<std::string, std::shared_ptr<const Estimate>> known;
};

struct WatchedKernel : machine::KernelObserver {
  std::shared_ptr<KernelMap> map;
  std::shared_ptr<Estimates> estimates = std::make_shared<Estimates>();
  mutable std::once_flag spills_added;  // at its first launch, which tells the card
  mutable bool loads_bypass_l1 = false;
};

class WatchedGrid final : public machine::GridObserver {
 public:
  // It may run the assembler, for the register count. `is_listed` asks for the occupancy of other block sizes too.
  WatchedGrid(const runtime::KernelLaunch& launch, TimelineItem::Pointer item, bool is_listed);

  std::shared_ptr<machine::ClusterObserver> observe_clusters(const machine::Grid& grid) override;
  void polled() override { has_polled_ = true; }

  const TimelineItem::Pointer& item() const { return item_; }
  // Once, after the grid's last block.
  LaunchResult conclude();

 private:
  // Returns whether any is managed.
  bool find_homes(LineSample& lines) const;
  std::shared_ptr<const Estimate> estimate(GridCounts& counts, const Card& card) const;

  std::shared_ptr<const KernelMap> map_;
  std::shared_ptr<Estimates> estimates_;
  bool loads_bypass_l1_ = false;
  const runtime::Device& device_;
  TimelineItem::Pointer item_;
  LaunchResult result_;
  GridShape shape_;
  std::atomic<bool> has_polled_ = false;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Tally>> tallies_;
};

}  // namespace drywarp::profile
