// Writes a random kernel that loads records, treats their fields alike or nearly so, and stores them.
#pragma once

#include <cstdint>
#include <string>

namespace drywarp::testing {

// Its buffers are those of `random_kernel`, and it may have up to 192 threads.
std::string record_kernel(uint64_t seed);

}  // namespace drywarp::testing
