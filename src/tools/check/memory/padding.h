// Tells a struct's padding from results that are missing. PTX has no types for memory, so it goes by their layout.
#pragma once

#include "check/memory/region.h"

namespace drywarp::check {

// Where the first run of unwritten bytes starts that can be no padding, and that no earlier copy has had to report.
std::optional<uint64_t> find_missing_result(const Region& region, uint64_t begin, uint64_t end);

}  // namespace drywarp::check
