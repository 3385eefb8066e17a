// The baseline compiler: one pass over a plan that emits AVX2, in microseconds for each instruction where LLVM takes a
// few hundred. Its code leaves all registers in memory between instructions. It holds addresses of this process, so it
// is never cached.
#pragma once

#include <string>

#include "jit/plan/plan.h"

namespace drywarp::jit::baseline {

struct Code {
  std::string bytes;  // they start with the one function, which serves all regions
  uint32_t register_size = 0;
};

// Only for a host of which isa::uses_wide_vectors() is true.
Code generate(const Plan& plan);

}  // namespace drywarp::jit::baseline
