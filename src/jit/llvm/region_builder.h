// Turns a region into a host function.
#pragma once

#include "jit/llvm/warp_builder.h"

namespace drywarp::jit {

// `raw_nans` is what find_raw_nan_registers gives for the routine.
void build_region(llvm::Module& module, const Plan& plan, size_t region, const std::vector<bool>& raw_nans,
                  HostFeatures host);

}  // namespace drywarp::jit
