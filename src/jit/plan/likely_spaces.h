// Guesses where generic addresses point. Code tests each guess, so a wrong one costs only time.
#pragma once

#include <vector>

#include "ptx/ir/module.h"

namespace drywarp::jit {

// By register: shared or local for those that derive from the conversion of such an address, and otherwise generic.
std::vector<ptx::Space> find_likely_spaces(const ptx::Body& body);

}  // namespace drywarp::jit
