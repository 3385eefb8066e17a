// The co-rank search by a whole warp, and the part of two sorted ranges that one block's share of a merge needs.
#pragma once

#include "../co_rank.cuh"
#include "../detail/basics.cuh"

namespace corank::warp {

// The co-rank's `a` lies in [low, high].
struct bracket {
  std::int64_t low;
  std::int64_t high;
};

// Narrows the co-rank of `rank` to high - low < Grain if `rank` is a multiple of `Grain`, else to twice that; a grain
// of 1 finds it exactly. All 32 lanes call it alike. The bracket holds only valid cuts even if the input is unsorted.
//
// A round tests 32 cuts a stride apart, not on the rank's own diagonal but on the nearest one below that is a multiple
// of the stride. That costs one bit a round, and makes the probes of neighbouring ranks the same items, which the
// caches then hold. Only the last rounds reach memory, for items that this block or the next will load anyway.
template <int Grain = 1, class A, class B, class Compare>
__device__ bracket bracket_co_rank(std::int64_t rank, A a, std::int64_t a_count, B b, std::int64_t b_count,
                                   Compare compare) {
  static_assert(Grain > 0 && (Grain & (Grain - 1)) == 0, "corank: the grain must be a power of two");
  using detail::count_t;
  count_t low = detail::max(rank - b_count, 0);
  count_t high = detail::min(rank, a_count);
  // The least power of two of which 31 span any bracket; the 32nd makes up for rounding `low` down.
  const count_t widest = detail::min(a_count, b_count);
  count_t stride = count_t{1} << detail::max(63 - __clzll(widest | 1) - 4, 0);
  if (31 * stride < widest) stride *= 2;

  while (high - low >= Grain) {
    stride = detail::max(stride, Grain);
    const count_t diagonal = rank & -stride;
    const count_t base = low & -stride;
    const count_t probe = base + (detail::lane_index() + 1) * stride;
    bool reached = probe <= low;
    if (!reached && probe <= detail::min(high, diagonal)) {
      reached = !compare(detail::read(b, diagonal - probe), detail::read(a, probe - 1));
    }
    const count_t last_reached = base + __popc(__ballot_sync(detail::all_lanes, reached)) * stride;
    low = detail::max(low, last_reached);
    high = detail::min(high, last_reached + stride - 1 + (rank - diagonal));
    if (stride == Grain) break;
    stride >>= 4;
  }
  return {low, high};
}

}  // namespace corank::warp

namespace corank::block {

// Slices of two ranges whose own merge, after its first `skip` items, continues with a block's share.
struct window {
  std::int64_t a_first;
  std::int64_t b_first;
  int a_count;
  int b_count;
  int skip;
};

// The most items that a window holds beyond the share, when shares begin at multiples of `Grain`.
template <int Grain>
inline constexpr int window_slack = 2 * (Grain - 1);

// How far short of the exact cut to stop searching: loading a few spare items is quicker than one more round.
template <int Threads, int Items>
inline constexpr int grain_for = detail::min(detail::floor_power_of_two(Threads * Items / 24), Threads & -Threads);

// The window for the `count` items from `rank` of the merge, given brackets of the co-ranks of both its ends. It is
// within both ranges and holds enough items even if they are unsorted, so that the brackets may be out of order.
__device__ inline window window_between(std::int64_t rank, int count, warp::bracket first, warp::bracket last) {
  const int skip = static_cast<int>(first.high - first.low);
  const int total = skip + count + static_cast<int>(last.high - last.low);
  const int from_a = static_cast<int>(detail::clamp(last.high - first.low, 0, total));
  return {first.low, rank - first.high, from_a, total - from_a, skip};
}

// Searches for that window. `rank` is a multiple of `Grain`, and so is the share's end unless the merge ends there.
// The whole block calls it alike; it holds one barrier, and another must precede the next call.
template <int Threads, int Grain = 1, class A, class B, class Compare>
__device__ window find_window(std::int64_t rank, int count, A a, std::int64_t a_count, B b, std::int64_t b_count,
                              Compare compare) {
  static_assert(Threads % detail::warp_size == 0, "corank: a block must be whole warps");
  __shared__ warp::bracket ends[2];
  for (int end = detail::warp_index(); end < 2; end += Threads / detail::warp_size) {
    const warp::bracket found = warp::bracket_co_rank<Grain>(rank + end * count, a, a_count, b, b_count, compare);
    if (detail::lane_index() == 0) ends[end] = found;
  }
  __syncthreads();
  return window_between(rank, count, ends[0], ends[1]);
}

}  // namespace corank::block
