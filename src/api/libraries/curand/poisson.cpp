#include "poisson.h"

#include <cmath>
#include <utility>

namespace drywarp::curand {

void require_poisson_mean(double mean) {
  require(mean > 0 && mean <= 400000, CURAND_STATUS_OUT_OF_RANGE, "`lambda` is not above 0 and at most 400,000");
}

// The order in which bins are filled is the one that gives a card's numbers.
PoissonTable::PoissonTable(double mean) {
  std::vector<double> shares;
  for (unsigned number = 0;; ++number) {
    int sign = 0;
    const double share = std::exp(number * std::log(mean) - mean - lgamma_r(number + 1, &sign));
    if (share == 0 && !shares.empty()) break;
    share == 0 ? void(++shift) : shares.push_back(share);
  }
  const double even = 1.0 / double(shares.size());
  std::vector<unsigned> donors;
  for (unsigned bin = 0; bin < shares.size(); ++bin) {
    bounds.push_back((bin + 1) * even);
    aliases.push_back(bin);
    if (shares[bin] >= even) donors.push_back(bin);
  }
  for (bool has_filled = true; std::exchange(has_filled, false);) {
    for (unsigned bin = 0; bin < shares.size() && !donors.empty(); ++bin) {
      if (shares[bin] >= even || aliases[bin] != bin) continue;
      aliases[bin] = donors.back();
      bounds[bin] = bin * even + shares[bin];
      shares[donors.back()] -= even - shares[bin];
      if (shares[donors.back()] < even) donors.pop_back();
      has_filled = true;
    }
  }
}

}  // namespace drywarp::curand
