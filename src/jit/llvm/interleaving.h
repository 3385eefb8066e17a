// Turns a vector for each field into the lanes' records as memory has them, and back.
#pragma once

#include "jit/llvm/warp_builder.h"

namespace drywarp::jit {

llvm::Value* interleave(WarpBuilder& ir, const Values& fields);
Values separate(WarpBuilder& ir, llvm::Value* records, llvm::Type* field, unsigned count);

}  // namespace drywarp::jit
