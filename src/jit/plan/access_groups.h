// Finds loads, or stores, that move consecutive fields of each lane's record. Where the lanes' records are apart, it is
// much quicker to move each one whole and to sort the fields in registers.
#pragma once

#include "jit/plan/plan.h"

namespace drywarp::jit {

// The steps of the group that `step` belongs to, by rising address; that step alone if there is none. They are in one
// basic block, and nothing between them could tell if all loads were made with the first, or all stores with the last,
// except for the stores below.
std::vector<uint32_t> find_access_group(const Plan& plan, uint32_t step);

// Those that might change what a group's later load reads, which code must rule out. Each writes one run of bytes,
// unless its index wraps, and its register still holds the address at that load.
std::vector<uint32_t> find_stores_between(const Plan& plan, uint32_t first_load, uint32_t later_load);

}  // namespace drywarp::jit
