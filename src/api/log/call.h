// One call that has returned, and its line in the log.
#pragma once

#include "declarations.h"
#include "entry.h"

#include <string>

namespace drywarp::log {

struct Value {
  const Type* type;
  const void* bytes;
};

struct Call {
  std::string_view symbol;
  const Declaration* declaration;  // Null where there is none; the result is then only a number.
  std::vector<Value> arguments;
  const void* result;
};

// "cudaMalloc(devPtr=[0x7f0000000000], size=256) = cudaSuccess". It learns the names of kernels and variables from the
// calls that register them, so every call must pass through it.
std::string describe(const Call& call);

// Writes that line.
void record(const Call& call);

}  // namespace drywarp::log
