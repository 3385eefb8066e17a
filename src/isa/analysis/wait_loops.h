// Finds the loops that do nothing but wait for memory to change, so that a wait without end can be proved.
#pragma once

#include <vector>

#include "ptx/ir/control_flow.h"

namespace drywarp::isa {

enum class WaitPart : uint8_t { none, body, latch };

// For each block, what it is to the outermost such loop around it. The loop writes nothing, and whether it ends depends
// on memory alone, not on a clock or a count: a lane that has gone all the way round will do so until memory changes.
std::vector<WaitPart> find_wait_loops(const ptx::Code& code);

}  // namespace drywarp::isa
