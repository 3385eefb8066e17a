// Finds the kernels that cannot tell how their threads are grouped into blocks.
#pragma once

#include "ptx/ir/control_flow.h"

namespace drywarp::isa {

// Whether no instruction involves other threads of the warp or the block, or their shared memory.
bool threads_work_alone(const ptx::Code& code);

// Whether all that the code learns about an axis (0 for x) is a thread's position, blockIdx * blockDim + threadIdx, and
// the extent, gridDim * blockDim. It holds for extents below 2^31.
bool knows_only_position(const ptx::Code& code, unsigned axis);

// A guess at whether threads that are neighbours in x always access global memory close to each other.
bool accesses_follow_x(const ptx::Code& code);

bool reads_thread_y(const ptx::Code& code);

// In the indices and sizes of threads and blocks.
void exchange_x_and_y(ptx::Code& code);

}  // namespace drywarp::isa
