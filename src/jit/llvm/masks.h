// Tells whether a warp goes one way as a whole, mostly without making the mask of its lanes.
#pragma once

#include "jit/llvm/warp_builder.h"

namespace drywarp::jit {

// A flag that is set only if the mask is full, or else only if it is empty. It may be clear where the mask is so only
// because two partial ones complete each other.
llvm::Value* is_surely(WarpBuilder& ir, llvm::Value* mask, bool full);

}  // namespace drywarp::jit
