// Loops over a warp's lanes that the compiler turns into vector code, for the host's wide vectors where it has them.
#pragma once

#include "isa/host.h"

namespace drywarp::isa {

template <class Body>
DRYWARP_WIDE_VECTORS auto on_wide_vectors(const Body& body) {
  return body();
}

template <class Body>
[[gnu::target("avx2,fma,bmi,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512dq,avx512vl"), gnu::flatten]] auto
on_widest_vectors(const Body& body) {
  return body();
}

// Runs `body`, with all that it calls inlined, on the widest vectors that the instructions use.
template <class Body>
auto on_best_vectors(const Body& body) {
  static const unsigned lanes = vector_lanes_in_use();
  return lanes == 16 ? on_widest_vectors(body) : lanes == 8 ? on_wide_vectors(body) : body();
}

// The lanes for which `holds(lane)`.
template <class Test>
Mask lanes_where(Test holds) {
  Mask lanes = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane) lanes |= lane_bits[lane] & -Mask{holds(lane)};
  return lanes;
}

}  // namespace drywarp::isa
