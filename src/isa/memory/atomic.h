// The atomic operations, for the instructions besides atom and red that reduce into memory.
#pragma once

#include "isa/form.h"

namespace drywarp::isa {

struct Reduction {
  // Combines one element into `target`; atomically if it is in global memory. Subnormals are never flushed.
  void (*apply)(std::byte* target, const std::byte* value, bool global) = nullptr;
  unsigned size = 0;
};

// Takes the modifier that names the operation. The pointer is to a constant, or null if there is no such reduction.
const Reduction* take_reduction(Form& form);

}  // namespace drywarp::isa
