// Lets arithmetic that treats all fields of a record alike, as on a float4, work on the records as memory has them.
#pragma once

#include "jit/llvm/warp_builder.h"

namespace drywarp::jit {

// These stand for `interleave` and `separate` until `resolve_records` has run.
llvm::Value* interleave_later(WarpBuilder& ir, const Values& fields);
Values separate_later(WarpBuilder& ir, llvm::Value* records, llvm::Type* field, unsigned count);

// The function's variables must have become values.
void resolve_records(llvm::Function& function);

}  // namespace drywarp::jit
