// Turns the host's return addresses into lines of source.
#pragma once

#include "check/finding.h"

namespace drywarp::check {

// With binutils' addr2line. Where that or the debugging information is missing, a place names its binary, at line 0.
void resolve_host_frames(std::span<Finding> findings);

}  // namespace drywarp::check
