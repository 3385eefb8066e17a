// Finds the loops in which a thread takes long strides through global memory, such as the grid's.
#pragma once

#include "ptx/analysis/liveness.h"
#include "ptx/ir/control_flow.h"

namespace drywarp::ptx {

// The accesses to global memory in a round of the loop that `latch` ends, or 0 unless it is an innermost loop without
// barriers that advances by a distance which only the launch knows.
uint32_t count_striding_accesses(const Code& code, const Liveness& liveness, BlockId latch);

}  // namespace drywarp::ptx
