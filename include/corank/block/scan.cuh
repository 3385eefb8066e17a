// Scans across a warp and a block, for any associative operator: it need not commute or have an identity.
#pragma once

#include <cstring>

#include "../detail/basics.cuh"
#include "storage.cuh"

namespace corank::detail {

template <class T, class Shuffle>
__device__ T shuffle_words(T value, Shuffle shuffle) {
  unsigned words[ceil_div(sizeof(T), sizeof(unsigned))] = {};
  memcpy(words, &value, sizeof(T));
#pragma unroll unrolling < T>
  for (unsigned& word : words) word = shuffle(word);
  memcpy(static_cast<void*>(&value), words, sizeof(T));
  return value;
}

}  // namespace corank::detail

namespace corank::warp {

// The `value` of lane `source`, modulo 32. All lanes call it.
template <class T>
__device__ T shuffle(T value, int source) {
  return detail::shuffle_words(value, [=](unsigned word) { return __shfl_sync(detail::all_lanes, word, source); });
}

// The `value` of the lane `distance` before, or after, the caller; its own if there is none. All lanes call it.
template <class T>
__device__ T shuffle_up(T value, int distance) {
  return detail::shuffle_words(value, [=](unsigned word) { return __shfl_up_sync(detail::all_lanes, word, distance); });
}

template <class T>
__device__ T shuffle_down(T value, int distance) {
  return detail::shuffle_words(value,
                               [=](unsigned word) { return __shfl_down_sync(detail::all_lanes, word, distance); });
}

// Each of the first `active` lanes gets the values of all lanes up to itself, combined. All lanes call it; the
// operator never sees the others' values.
template <class T, class Op>
__device__ T inclusive_scan(T value, int active, Op op) {
  const int lane = detail::lane_index();
#pragma unroll detail::unrolling < T>
  for (int distance = 1; distance < detail::warp_size; distance *= 2) {
    const T earlier = warp::shuffle(value, lane - distance);
    if (lane >= distance && lane < active) value = op(earlier, value);
  }
  return value;
}

// The sum of all lanes' integers, in every lane.
template <class Integer>
__device__ Integer sum(Integer value) {
#pragma unroll
  for (int distance = 1; distance < detail::warp_size; distance *= 2) {
    value += __shfl_xor_sync(detail::all_lanes, value, distance);
  }
  return value;
}

}  // namespace corank::warp

namespace corank::block {

template <class T>
struct scanned {
  T before;  // Of all earlier threads; unspecified in thread 0 and in inactive threads.
  T total;
};

// Combines the values of the first `active` threads, at least one. The whole block calls it alike; it holds one
// barrier, and another must precede the next call.
template <int Threads, class T, class Op>
__device__ scanned<T> scan(T value, int active, Op op) {
  constexpr int warps = Threads / detail::warp_size;
  __shared__ shared_array<T, warps> warp_totals;
  const int lane = detail::lane_index();
  const int own_warp = detail::warp_index();
  const int active_lanes = detail::min(active - own_warp * detail::warp_size, detail::warp_size);
  const T inclusive = warp::inclusive_scan(value, active_lanes, op);
  if (lane == active_lanes - 1) warp_totals[own_warp] = inclusive;
  __syncthreads();

  scanned<T> result{warp::shuffle(inclusive, lane - 1), warp_totals[0]};
  T earlier_warps = result.total;
#pragma unroll detail::unrolling < T>
  for (int other = 1; other < warps; ++other) {
    if (other == own_warp) earlier_warps = result.total;
    if (other * detail::warp_size < active) result.total = op(result.total, warp_totals[other]);
  }
  if (own_warp > 0 && lane < active_lanes)
    result.before = lane == 0 ? earlier_warps : T(op(earlier_warps, result.before));
  return result;
}

}  // namespace corank::block
