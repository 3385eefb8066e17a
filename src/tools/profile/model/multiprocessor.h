// Replays the traced blocks on one multiprocessor, with its share of the card's L2, DRAM and link.
#pragma once

#include "profile/model/caches.h"

namespace drywarp::profile {

struct LaunchModel {
  const KernelMap& map;
  const GridCounts& counts;
  std::span<const SiteFlow> flows;
  const GridShape& shape;
  const Card& card;
};

// The cycles for which a sector that goes past L1 takes the multiprocessor's share of each of `shared_resources`.
inline constexpr std::array shared_resources{Resource::l2, Resource::dram, Resource::atomics, Resource::link};
using SectorCost = std::array<double, shared_resources.size()>;

struct ReplayPlan {
  uint64_t blocks = 1;  // the traces repeat if there are fewer
  uint64_t resident = 1;
  double block_interval = 0;
  double dram_latency = 0;
  std::span<const SectorCost> sector_costs;  // by site; without them, nothing competes for any resource
};

// In cycles.
struct Replay {
  double end = 0;
  double warp_cycles = 0;      // the lives of all warps
  double instructions = 0;     // as the traces count them
  std::vector<double> starts;  // of the blocks
  std::vector<double> stalls;  // by place: for how long warps waited for its instructions
};

Replay replay(const LaunchModel& launch, const ReplayPlan& plan);

}  // namespace drywarp::profile
