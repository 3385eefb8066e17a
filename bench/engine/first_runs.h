// Holds the default engine, with an empty cache, against the better of the other two.
#pragma once

#include <span>
#include <string>

namespace bench {

// Each kernel has `side` by `side` items, and the host waits for each of its launches.
void time_first_runs(std::span<const std::string> kernels, int side, bool with_whole_programs);

}  // namespace bench
