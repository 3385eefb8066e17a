// A launch's time: blocks circulate through a multiprocessor's resources, and queue for them.
#pragma once

#include "profile/model/latency.h"

namespace drywarp::profile {

struct LaunchModel {
  const KernelMap& map;
  const GridCounts& counts;
  std::span<const SiteFlow> flows;
  const GridShape& shape;
  const Card& card;
};

// Fills in `nanoseconds_by_place` too, which leaves out what the launch itself takes.
Timing model_time(const LaunchModel& model, std::vector<double>& nanoseconds_by_place);

}  // namespace drywarp::profile
