// Finds the instructions that may use an accumulator while its wgmma is in flight.
#pragma once

#include <map>

#include "ptx/ir/control_flow.h"

namespace drywarp::check {

// Gives the wgmma for each, both by their indices. Some path leads from one to the other without a wait that covers it.
std::map<uint32_t, uint32_t> find_early_accumulator_uses(const ptx::Code& code);

}  // namespace drywarp::check
