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

// A handler that may take the place of the definition's, and leaves its sums to the thread's PendingSums. Null unless
// the instruction is a relaxed addition of one number to global memory, with no result.
Handler find_deferred_addition(const ptx::Instruction& instruction);

// A load or store that first makes any pending additions to its addresses. It refers to `access`.
Operation after_pending_sums(const Operation& access);

}  // namespace drywarp::isa
