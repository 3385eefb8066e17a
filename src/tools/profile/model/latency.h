// How long a block takes when nothing competes with it: the longest chain of dependent instructions and barriers.
#pragma once

#include "profile/model/caches.h"

namespace drywarp::profile {

// In cycles.
struct BlockLatency {
  double mean = 0;
  double longest = 0;
  double warp_lifetime = 1;    // the mean warp's, as a part of its block's
  double stretches = 1;        // the basic blocks that a warp runs between two barriers
  std::vector<double> stalls;  // by place: for how long the traced warps waited for its instructions
};

BlockLatency model_latency(const KernelMap& map, const GridCounts& counts, std::span<const SiteFlow> flows,
                           const GridShape& shape, const Card& card);

}  // namespace drywarp::profile
