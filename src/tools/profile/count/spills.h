// Where a kernel that lacks registers goes to its stack. The assembler tells only how much it stores there.
#pragma once

#include "profile/count/kernel_map.h"

namespace drywarp::profile {

// Gives each segment the requests that a perfect allocator would need, had it so few registers that it
// stored as many bytes as the assembler does.
void add_spills(KernelMap& map, uint32_t stored_bytes, uint32_t stack_bytes);

}  // namespace drywarp::profile
