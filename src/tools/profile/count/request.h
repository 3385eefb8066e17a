// What one warp's access costs in each kind of memory.
#pragma once

#include "isa/state.h"
#include "profile/counters.h"

namespace drywarp::profile {

// Every access is aligned to its width, so those of two lanes are the same or do not overlap.
using Addresses = isa::Lanes<uint64_t>;

// The lines that a request touches, in the order of their first lanes.
struct Footprint {
  uint32_t count = 0;
  isa::Lanes<uint8_t> sectors;  // a bit for each
  isa::Lanes<uint64_t> lines;   // counted from that of the first lane
};

Requests count_sectors(const Addresses& addresses, isa::Mask active, unsigned width, Footprint& footprint);

// `may_pair` is for loads, which serve twice the lanes at once where neighbours share their addresses.
Requests count_wavefronts(const Addresses& addresses, isa::Mask active, unsigned width, bool may_pair);

// Lanes with one address take turns too.
Requests count_atomic_wavefronts(const Addresses& addresses, isa::Mask active, unsigned width);

Requests count_constant_addresses(const Addresses& addresses, isa::Mask active, unsigned width);

unsigned most_lanes_on_one_address(const Addresses& addresses, isa::Mask active);

}  // namespace drywarp::profile
