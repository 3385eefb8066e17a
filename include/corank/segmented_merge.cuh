// The stable merge of each segment of one range with the same segment of another.
#pragma once

#include "block/merge.cuh"
#include "detail/call.cuh"
#include "detail/segments.cuh"
#include "detail/shape.cuh"
#include "execution.cuh"
#include "functional.cuh"
#include "merge.cuh"

namespace corank {
namespace detail {

template <class Key>
using segmented_merge_shape = scaled_shape<shape<256, 15, 6>, sizeof(Key)>;

// Both ranges' boundaries together. Boundary 0 is the ranges' start, and the last one their end.
template <class AOffsets, class BOffsets>
struct paired_boundaries {
  __device__ split<count_t> operator[](count_t boundary) const {
    if (boundary == 0) return {0, 0};
    if (boundary > a.count) return {a.item_count, b.item_count};
    return {a[boundary - 1], b[boundary - 1]};
  }

  __device__ bool reached_by(count_t rank, count_t boundary) const {
    const split<count_t> cut = (*this)[boundary];
    return cut.a + cut.b <= rank;
  }

  // The first boundary after `rank` of the output, given that it lies in [low, high].
  __device__ count_t after(count_t rank, count_t low, count_t high) const {
    return detail::partition_point(low, high, [&](count_t boundary) { return reached_by(rank, boundary); });
  }

  segment_offsets<AOffsets> a;
  segment_offsets<BOffsets> b;
};

struct segmented_cut {
  count_t from_a;
  count_t next_boundary;
};

// The cut at `rank` of the merge of the slices between two cuts. It stays within them even if they are out of order.
template <class Index, class A, class B, class Compare>
__device__ split<Index> co_rank_between(Index rank, split<Index> begin, split<Index> end, A a, B b, Compare compare) {
  const Index a_count = max(end.a - begin.a, 0);
  const Index b_count = max(end.b - begin.b, 0);
  const Index own_rank = clamp(rank - begin.a - begin.b, 0, a_count + b_count);
  const split<Index> cut = corank::co_rank(own_rank, a + begin.a, a_count, b + begin.b, b_count, compare);
  return {begin.a + cut.a, begin.b + cut.b};
}

template <class Shape, class A, class B, class Boundaries, class Compare>
__global__ void cut_segment_pairs_kernel(A a, B b, Boundaries boundaries, count_t tiles, segmented_cut* cuts,
                                         Compare compare) {
  await_previous_kernel();
  const count_t tile = grid_thread_index();
  if (tile > tiles) return;
  const count_t a_count = boundaries.a.item_count;
  const count_t b_count = boundaries.b.item_count;
  const count_t rank = min(tile * Shape::tile, a_count + b_count);
  const count_t next = boundaries.after(rank, 1, boundaries.a.count + 1);
  const count_t from_a = detail::co_rank_between(rank, boundaries[next - 1], boundaries[next], a, b, compare).a;
  cuts[tile] = {clamp(from_a, max(rank - b_count, 0), min(rank, a_count)), next};
}

template <class Shape, class A, class B, class Boundaries, class Out, class Compare>
__global__ void __launch_bounds__(Shape::threads, resident_blocks<Shape>())
    segmented_merge_kernel(A a, B b, Boundaries boundaries, const segmented_cut* cuts, Out out, Compare compare) {
  using key = common_value_t<A, B>;
  __shared__ block::shared_array<key, Shape::tile + 2 * block::alignment_slack<key> + Shape::items> inputs;
  __shared__ block::shared_array<key, Shape::tile + block::alignment_slack<key>> outputs;
  await_previous_kernel();
  const count_t rank = count_t{blockIdx.x} * Shape::tile;
  const int count = static_cast<int>(min(boundaries.a.item_count + boundaries.b.item_count - rank, Shape::tile));
  const segmented_cut from = cuts[blockIdx.x];
  const segmented_cut to = cuts[blockIdx.x + 1];
  const block::window part = block::window_between(rank, count, {from.from_a, from.from_a}, {to.from_a, to.from_a});
  const auto loaded = block::start_load_window<Shape::threads>(part, a, b, inputs.data());
  const int first = thread_index() * Shape::items;
  count_t boundary = boundaries.after(rank + first, from.next_boundary, to.next_boundary);
  block::finish_loads();

  const auto in_tile = [&](count_t index) {
    const split<count_t> cut = boundaries[index];
    return split<int>{static_cast<int>(clamp(cut.a - part.a_first, 0, part.a_count)),
                      static_cast<int>(clamp(cut.b - part.b_first, 0, part.b_count))};
  };
  key* const merged = block::aligned_like(outputs.data(), out + rank);
  if (first < count) {
    split<int> end = in_tile(boundary);
    split<int> next =
        detail::co_rank_between(first, in_tile(boundary - 1), end, loaded.a.first, loaded.b.first, compare);
    for (int place = first; place < min(first + Shape::items, count); ++place) {
      while (next.a >= end.a && next.b >= end.b && boundary < to.next_boundary) end = in_tile(++boundary);
      const key& a_item = loaded.a.first[next.a];
      const key& b_item = loaded.b.first[next.b];
      const bool take_b = next.b < end.b && (next.a >= end.a || compare(b_item, a_item));
      merged[place] = take_b ? b_item : a_item;
      next = {next.a + (take_b ? 0 : 1), next.b + (take_b ? 1 : 0)};
    }
  }
  __syncthreads();
  block::store<Shape::threads>(merged, count, out + rank);
}

}  // namespace detail

// Merges segment k of `a` with segment k of `b`, each sorted, to out + a_offsets[k] + b_offsets[k], and returns the
// output's end. What lies before the first offsets is merged as one more segment, and so is what follows the last.
template <class A, class AOffsets, class B, class BOffsets, class Out, class Compare = less>
Out segmented_merge(const execution& where, A a_first, A a_last, AOffsets a_offsets_first, AOffsets a_offsets_last,
                    B b_first, B b_last, BOffsets b_offsets_first, Out out, Compare compare = {}) {
  using detail::count_t;
  using shape = detail::segmented_merge_shape<detail::common_value_t<A, B>>;
  using boundaries_t = detail::paired_boundaries<AOffsets, BOffsets>;
  detail::call call("segmented_merge", where);
  const count_t a_count = call.checked_length("the first range", a_first, a_last);
  const count_t b_count = call.checked_length("the second range", b_first, b_last);
  const count_t offset_count = call.checked_segments(a_offsets_first, a_offsets_last) + 1;
  call.require_array("the second range of offsets", b_offsets_first, offset_count);
  detail::require_merge_output(call, "the output", out, a_first, a_count, b_first, b_count);
  const count_t tiles = detail::ceil_div(a_count + b_count, shape::tile);
  const auto cuts = call.reserve<detail::segmented_cut>(tiles + 1);
  if (call.begin()) {
    const boundaries_t boundaries{{a_offsets_first, offset_count, a_count}, {b_offsets_first, offset_count, b_count}};
    call.launch_each<detail::cut_segment_pairs_kernel<shape, A, B, boundaries_t, Compare>>(
        tiles + 1, a_first, b_first, boundaries, tiles, call[cuts], compare);
    call.launch<detail::segmented_merge_kernel<shape, A, B, boundaries_t, Out, Compare>>(
        tiles, shape::threads, a_first, b_first, boundaries, call[cuts], out, compare);
  }
  return out + (a_count + b_count);
}

}  // namespace corank
