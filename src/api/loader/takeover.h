// Overwrites the entry points of a statically linked cudart with jumps to drywarp's.
#pragma once

#include "call_log.h"
#include "static_copies.h"

namespace drywarp::loader {

// Redirects every entry point, so that no call can reach NVIDIA's code with half the state. `runtime` is
// libdrywarp.so, which need not be relocated yet. Throws Error.
void take_over(const MappedObject& object, const StaticCudart& cudart, const MappedObject& runtime, const CallLog& log);

struct Redirection {
  uintptr_t from;  // a function of the object
  uintptr_t to;
};

void overwrite_with_jumps(const MappedObject& object, std::span<const Redirection> redirections);

}  // namespace drywarp::loader
