// Findings that only the compiler can make. Outside a loop, it folds `int sum; sum += x;` to a constant or to nothing,
// so that no run could show it.
#pragma once

#include "check/finding.h"

namespace drywarp::check {

// From nvcc's standard error.
std::vector<Finding> find_unset_variables(const std::string& warnings);

// Leaves out those whose line the run has found an uninitialized value on.
void add_unless_found(std::vector<Finding>& findings, std::span<const Finding> of_compiler);

}  // namespace drywarp::check
