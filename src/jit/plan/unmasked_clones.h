// Chooses the blocks that are compiled a second time, for warps whose 32 lanes are all there.
//
// Most kernels begin by holding their position against a bound, which parts the lanes of few warps. In a block's
// unmasked clone the others need no masks.
#pragma once

#include "jit/plan/plan.h"

namespace drywarp::jit {

bool has_unmasked_clone(const Plan& plan, BasicBlockId block);

// Whether the block can start over after this instruction of it, as if that had not run.
bool can_be_repeated(const Plan& plan, BasicBlockId block, const ptx::Instruction& instruction);

}  // namespace drywarp::jit
