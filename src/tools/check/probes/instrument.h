// Puts the checkers' probes into a kernel.
#pragma once

#include "check/options.h"
#include "check/probes/sites.h"

namespace drywarp::check {

std::shared_ptr<const Sites> instrument(const machine::Kernel& kernel, std::span<const machine::FunctionCode> functions,
                                        const Options& options);

}  // namespace drywarp::check
