// Writes a random kernel for a large grid, whose results do not depend on the order of its threads.
#pragma once

#include "rig.h"

namespace drywarp::testing {

struct GridKernel {
  static constexpr uint32_t in_words = 1 << 15;  // which it only reads

  std::string ptx;
  Shape shape;
  uint32_t out_words = 0;  // which must start as zeros
};

GridKernel grid_kernel(uint64_t seed);

}  // namespace drywarp::testing
