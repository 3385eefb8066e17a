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

// Where a segment ends in a tile's two slices.
struct alignas(4) segment_end {
  std::uint16_t a;
  std::uint16_t b;
};

template <class Key>
using segmented_merge_shape = shape_within<38 * 1024, sizeof(Key) + sizeof(segment_end), 256, 19, 5>;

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

// Merges `count` items from the cut `next`, in a segment that ends at `end`. ends[i] is the end of the segment that
// begins with item i, where one does; offsets out of order can leave it unwritten.
template <int Items, class T, class Compare>
__device__ __forceinline__ void merge_through_segments(block::run<T> a, block::run<T> b, split<int> next,
                                                       split<int> end, const segment_end* ends, int count,
                                                       Compare compare, block::registers<T, Items>& merged) {
  T a_item = a.first[next.a];
  T b_item = b.first[next.b];
#pragma unroll
  for (int i = 0; i < Items; ++i) {
    if (next.a >= end.a && next.b >= end.b && i < count) {
      const segment_end found = ends[i];
      end = {min<int>(found.a, a.count), min<int>(found.b, b.count)};
    }
    const bool take_b = next.b < end.b && (next.a >= end.a || compare(b_item, a_item));
    merged[i] = take_b ? T(b_item) : T(a_item);
    if (take_b) {
      b_item = b.first[++next.b];
    } else {
      a_item = a.first[++next.a];
    }
  }
}

template <class Shape, class A, class B, class Boundaries, class Out, class Compare>
__global__ void __launch_bounds__(Shape::threads, resident_blocks<Shape>())
    segmented_merge_kernel(A a, B b, Boundaries boundaries, const segmented_cut* cuts, Out out, Compare compare) {
  using key = common_value_t<A, B>;
  __shared__ block::shared_array<key, Shape::tile + 2 * block::alignment_slack<key> + Shape::items + 1> storage;
  __shared__ segment_end ends[Shape::tile];
  await_previous_kernel();
  const count_t rank = count_t{blockIdx.x} * Shape::tile;
  const int count = static_cast<int>(min(boundaries.a.item_count + boundaries.b.item_count - rank, Shape::tile));
  const segmented_cut from = cuts[blockIdx.x];
  const segmented_cut to = cuts[blockIdx.x + 1];
  const block::window part = block::window_between(rank, count, {from.from_a, from.from_a}, {to.from_a, to.from_a});
  const auto loaded = block::start_load_window<Shape::threads>(part, a, b, storage.data());
  const auto in_tile = [&](count_t index) {
    const split<count_t> cut = boundaries[index];
    return split<int>{static_cast<int>(clamp(cut.a - part.a_first, 0, part.a_count)),
                      static_cast<int>(clamp(cut.b - part.b_first, 0, part.b_count))};
  };
  for (count_t index = from.next_boundary + thread_index(); index < to.next_boundary; index += Shape::threads) {
    const split<int> begin = in_tile(index);
    const split<int> end = in_tile(index + 1);
    if (end.a + end.b > begin.a + begin.b) {
      ends[begin.a + begin.b] = {static_cast<std::uint16_t>(end.a), static_cast<std::uint16_t>(end.b)};
    }
  }
  const int first = thread_index() * Shape::items;
  const count_t boundary = boundaries.after(rank + first, from.next_boundary, to.next_boundary);
  const split<int> begin = in_tile(boundary - 1);
  const split<int> end = in_tile(boundary);
  block::finish_loads();

  block::registers<opaque_t<key>, Shape::items> own;
  if (first < count) {
    const auto a_run = loaded.a.opaque();
    const auto b_run = loaded.b.opaque();
    const compare_opaque<key, Compare> order{compare};
    const split<int> next = detail::co_rank_between(first, begin, end, a_run.first, b_run.first, order);
    detail::merge_through_segments(a_run, b_run, next, end, ends + first, count - first, order, own);
  }
  __syncthreads();
  key* const merged = block::aligned_like(storage.data(), out + rank);
  block::spill(own, count - first, detail::opaque(merged) + first);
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
