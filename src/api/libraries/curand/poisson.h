// The table from which cuRAND draws Poisson numbers: a square histogram, by Marsaglia, Tsang and Wang.
#pragma once

#include <vector>

#include "sequence.h"

namespace drywarp::curand {

// From this mean on there is no table, and the numbers are rounded normal ones.
inline constexpr double least_normal_mean = 2000;

void require_poisson_mean(double mean);

struct PoissonTable {
  explicit PoissonTable(double mean);

  // For a uniform number between 0 and 1.
  unsigned operator()(double uniform) const {
    const size_t bin = std::min(size_t(double(bounds.size()) * uniform), bounds.size() - 1);
    return shift + (uniform < bounds[bin] ? unsigned(bin) : aliases[bin]);
  }

  unsigned shift = 0;  // the least number whose probability a double can hold
  std::vector<double> bounds;
  std::vector<unsigned> aliases;
};

}  // namespace drywarp::curand
