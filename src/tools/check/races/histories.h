// Each warp's latest synchronization, which the page shows beside a race.
#pragma once

#include <deque>

#include "check/races/ordering.h"

namespace drywarp::check {

class Histories {
 public:
  Histories(Context& context, Ordering& ordering)
      : context_(context), ordering_(ordering), events_(context.process.options.histories ? context.warp_count() : 0) {}

  void start_cluster();
  void note(const isa::Warp& warp, SiteId site);
  // For a race within the cluster.
  void add_to(Finding& finding, const Party& earlier, const Party& later) const;

 private:
  struct Event {
    SiteId site = 0;
    uint64_t epoch = 0;  // that it began
  };

  Context& context_;
  Ordering& ordering_;
  std::vector<std::deque<Event>> events_;
};

}  // namespace drywarp::check
