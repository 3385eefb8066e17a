// The scalar copy of a loop, which takes a warp's lanes one after another.
#pragma once

#include <map>

#include "jit/llvm/registers.h"
#include "jit/plan/scalar_loops.h"

namespace drywarp::jit {

// Runs `lanes` from the header, and updates the warp's registers. Gives the lanes that have come to each block: one
// after the loop, the latch if they need more rounds, or none if they exit.
std::map<std::optional<BasicBlockId>, llvm::Value*> build_scalar_loop(WarpBuilder& ir, Registers& warp,
                                                                      const Plan& plan, const ScalarLoop& loop,
                                                                      llvm::Value* lanes);

// For `lanes` that are about to enter the loop. Lists mostly follow each other in memory, and later warps' come next,
// but the processor sees no order in a round's accesses.
void prefetch_lists(WarpBuilder& ir, Registers& warp, const ScalarLoop& loop, llvm::Value* lanes);

}  // namespace drywarp::jit
