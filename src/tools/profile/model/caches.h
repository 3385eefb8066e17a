// How much of each site's traffic gets past L1 and L2. Both start empty, as under Nsight Compute.
#pragma once

#include "profile/card.h"
#include "profile/count/grid_counts.h"

namespace drywarp::profile {

// Totals for the launch.
struct SiteFlow {
  double l1_cycles = 0;
  double l1_hits = 0;  // in sectors
  double l2_sectors = 0;
  double l2_lines = 0;
  double distinct_sectors = 0;  // L2 serves once what several multiprocessors copy at one time
  double dram_read_bytes = 0;
  double awaited_dram_bytes = 0;  // with those that another warp has just asked for
  double dram_write_bytes = 0;
  double dram_overhead_bytes = 0;  // what scattered reads cost beyond their size
  double link_bytes = 0;
};

struct CacheSetting {
  const Card& card;
  uint32_t resident_blocks = 1;
  uint64_t shared_bytes = 0;  // that they take from L1
  bool loads_bypass_l1 = false;
};

// Sorts the samples of `counts`, and notes in the traces which requests miss L1.
std::vector<SiteFlow> model_caches(const KernelMap& map, GridCounts& counts, const CacheSetting& setting);

// Its data pass through the banks only on the side of shared memory.
inline bool is_copied(const Site& site) {
  return is_global(site.kind) && (site.path == Path::bulk || site.path == Path::copy);
}

// How long a request keeps L1 busy.
double l1_cycles(const Site& site, const BlockTrace::Event& request, const Card& card);
// The same for the multiprocessor's port to L2.
double port_cycles(const Site& site, double wavefronts, double l2_sectors, const Card& card);

}  // namespace drywarp::profile
