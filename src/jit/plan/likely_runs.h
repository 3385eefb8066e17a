// Guesses which varying addresses are contiguous all the same, so that code can test for that first.
#pragma once

#include <vector>

#include "jit/plan/divergence.h"

namespace drywarp::jit {

// By register: whether it is a sum of lanes' numbers and uniform values, which varies only because lanes may have
// parted, or because it is clamped, split into a row and a column, or has bits flipped. The index of a loop whose
// rounds differ from lane to lane is the usual case.
std::vector<bool> find_likely_runs(const ptx::Body& body, const Divergence& divergence);

}  // namespace drywarp::jit
