// Finds the instructions that may use an accumulator while its wgmma is in flight.
#pragma once

#include <map>
#include <set>

#include "ptx/ir/control_flow.h"

namespace drywarp::check {

// For each such instruction, the wgmmas from which some path leads to it without a wait that covers them. All are named
// by their indices.
using EarlyUses = std::map<uint32_t, std::set<uint32_t>>;
EarlyUses find_early_accumulator_uses(const ptx::Code& code);

}  // namespace drywarp::check
