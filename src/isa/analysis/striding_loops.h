// Finds the loops in which a thread takes long strides through global memory, such as the grid's.
#pragma once

#include "ptx/analysis/liveness.h"
#include "ptx/ir/control_flow.h"

namespace drywarp::isa {

// The accesses to global memory in a round of the loop that `latch` ends, or 0 unless it is an innermost loop without
// barriers that advances by a distance which only the launch knows.
uint32_t count_striding_accesses(const ptx::Code& code, const ptx::Liveness& liveness, ptx::BasicBlockId latch);

}  // namespace drywarp::isa
