// Writes a random kernel that ends, stays within its buffers, and has something of everything the JIT reasons about.
#pragma once

#include <cstdint>
#include <string>

namespace drywarp::testing {

// The kernel reads and writes this many words at `in`, and writes one for each thread at `out`. Its threads race, but
// on one host thread both engines run them in the same order.
inline constexpr uint32_t random_kernel_words = 4096;

// For a longer hunt, set DRYWARP_TEST_SEEDS to a multiple of the usual number of kernels.
uint64_t effort();

std::string random_kernel(uint64_t seed, int statements);

}  // namespace drywarp::testing
