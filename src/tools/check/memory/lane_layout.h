// How the addresses of a warp's 32 lanes lie to each other. A site's accesses mostly keep one layout as they move.
#pragma once

#include <algorithm>

#include "isa/lane_loops.h"

namespace drywarp::check {

struct LaneLayout {
  // For lanes that take `size` bytes each.
  void measure(const isa::Lanes<uint64_t>& __restrict addresses, uint64_t lane_size) {
    size = lane_size;
    int64_t least = 0, most = 0;
    uint64_t any = 0;
    for (unsigned lane = 0; lane < isa::warp_size; ++lane) {
      const auto distance = int64_t(distances[lane] = addresses[lane] - addresses[0]);
      least = std::min(least, distance);
      most = std::max(most, distance);
      any |= uint64_t(distance);
    }
    below = -uint64_t(least);
    above = uint64_t(most);
    bits = any;
    // Both masks in one loop of a whole number of vectors.
    const auto bits_of = [&](uint64_t lane) {
      const uint64_t step = addresses[lane] - addresses[lane - 1];
      return (uint64_t{step == lane_size} | uint64_t{step == 0} << isa::warp_size) << lane;
    };
    constexpr unsigned half = isa::warp_size / 2;
    uint64_t both = 0;
    for (uint64_t lane = 1; lane <= half; ++lane) both |= bits_of(lane) | bits_of(lane + half - 1);
    follows = isa::Mask(both);
    repeats = isa::Mask(both >> isa::warp_size);
  }

  bool fits(const isa::Lanes<uint64_t>& addresses, uint64_t lane_size) const {
    // Scattered lanes mostly fail at once.
    if (lane_size != size || addresses.back() - addresses[0] != distances.back()) return false;
    uint64_t differences = 0;
    for (unsigned lane = 0; lane < isa::warp_size; ++lane)
      differences |= (addresses[lane] - addresses[0]) ^ distances[lane];
    return differences == 0;
  }

  uint64_t size = 0;
  uint64_t below = 0, above = 0;  // how far the lowest and the highest address are from the first lane's
  uint64_t bits = 0;              // of all distances
  isa::Mask follows = 0;          // the lanes that begin where the one before ends
  isa::Mask repeats = 0;          // and those that have its address
  alignas(64) isa::Lanes<uint64_t> distances;
};

}  // namespace drywarp::check
