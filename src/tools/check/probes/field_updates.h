// Finds the loops around atomicCAS that store a few bits of a word, and carry the others along without using them.
#pragma once

#include <set>

#include "ptx/ir/control_flow.h"

namespace drywarp::check {

struct FieldUpdates {
  std::set<uint32_t> swaps;         // by their indices
  std::set<ptx::Register> carried;  // these hold the old word, which needs no value
};

FieldUpdates find_field_updates(const ptx::Body& body);

}  // namespace drywarp::check
