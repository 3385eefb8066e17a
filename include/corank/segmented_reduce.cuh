// Reduction of every segment of a range. Blocks take equal shares of items and boundaries together, so the time does
// not depend on the segments' lengths. Where those are long on average, detail/long_segments.cuh is quicker still.
#pragma once

#include "block/copy.cuh"
#include "block/scan.cuh"
#include "detail/call.cuh"
#include "detail/long_segments.cuh"
#include "detail/segment_carry.cuh"
#include "detail/segments.cuh"
#include "detail/shape.cuh"
#include "detail/shares.cuh"
#include "execution.cuh"
#include "functional.cuh"

namespace corank {
namespace detail {

// Each thread also keeps one total in shared memory, which for wide items is as much as its part of the tile.
template <class T>
using segmented_reduce_shape = shape_within<(sizeof(T) <= 8 ? 31 : 20) * 1024, sizeof(T), 256, 31, 5>;

template <class Shape, class Offsets>
using exact_segment_shares = merge_shares<Shape, segment_offsets<Offsets>, item_indices, less, 1>;

// Replaces a thread's `count` items by running totals that restart at each set bit of `heads`, and returns the last.
template <int Items, class T, class Op>
__device__ __forceinline__ T scan_from_heads(T* items, int count, unsigned heads, Op op) {
  T running = items[0];
#pragma unroll
  for (int i = 1; i < Items; ++i) {
    if (i >= count) continue;
    const T item = items[i];
    running = (heads >> i & 1) != 0 ? item : T(op(running, item));
    items[i] = running;
  }
  return running;
}

// The same where there are no heads after the first item, so that only the last total can be wanted.
template <int Items, class T, class Op>
__device__ __forceinline__ T total_into_last(T* items, Op op) {
  T running = items[0];
#pragma unroll
  for (int i = 1; i < Items; ++i) running = op(running, items[i]);
  return items[Items - 1] = running;
}

// Sets boundaries[n] to where the share's n-th boundary lies among its items, or -1 for any place before them, and
// marks the item there in `heads`. It begins at n = -1: the boundary before the share's own may make its first item a
// head.
template <class Shape, class Offsets>
__device__ void place_boundaries(const segment_offsets<Offsets>& offsets, const block::window& part,
                                 std::int16_t* boundaries, unsigned* heads) {
  constexpr int batch = 3;
#pragma unroll 1
  for (int first = thread_index() - 1; first < part.a_count; first += batch * Shape::threads) {
    count_t loaded[batch];
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      loaded[i] = pinned(offsets[max(part.a_first + min(first + i * Shape::threads, part.a_count - 1), 0)]);
    }
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      const int n = first + i * Shape::threads;
      const auto head = static_cast<int>(clamp(loaded[i] - part.b_first, -1, part.b_count));
      if (n >= part.a_count) break;
      boundaries[n] = static_cast<std::int16_t>(head);
      if (head >= 0 && head < part.b_count) atomicOr(&heads[head / Shape::items], 1u << head % Shape::items);
    }
  }
}

template <class Shape, class In, class T, class Offsets, class Out, class Op>
__global__ void __launch_bounds__(Shape::threads, resident_blocks<Shape>())
    segmented_reduce_kernel(exact_segment_shares<Shape, Offsets> shares, In in, Out out, T init, Op op,
                            carries<T> left) {
  static_assert(Shape::items <= 32 && Shape::tile <= INT16_MAX);
  // The items fill it from the front and the boundaries from the back: together they are no more than a tile.
  constexpr int places = (Shape::tile + block::alignment_slack<T> + 1) * (sizeof(T) == 1 ? 2 : 1);
  __shared__ block::shared_array<T, places> storage;
  __shared__ block::shared_array<T, Shape::threads> before_thread;
  __shared__ unsigned heads[Shape::threads];
  if (blockIdx.x == 0) left.prefix.clear_by_block();
  heads[thread_index()] = 0;
  __syncthreads();
  const unsigned tile = blockIdx.x;
  const segment_offsets<Offsets>& offsets = shares.a;
  const block::window part = shares.of_block().window;
  const int count = part.b_count;

  auto* const boundaries = reinterpret_cast<std::int16_t*>(storage.bytes) + (places * sizeof(T) / 2 - part.a_count);
  T* const items = block::aligned_like(storage.data(), in + part.b_first);
  block::start_load<Shape::threads>(in + part.b_first, count, items, block::greedy{});
  detail::place_boundaries<Shape>(offsets, part, boundaries, heads);
  block::finish_loads();

  const int first = thread_index() * Shape::items;
  const unsigned own_heads = heads[thread_index()];
  const bool full = first + Shape::items <= count;
  open_total<T> own{init, {first >= count || own_heads != 0}};
  if (__all_sync(all_lanes, full && own_heads <= 1)) {
    own.value = detail::total_into_last<Shape::items>(items + first, op);
  } else if (full) {
    own.value = detail::scan_from_heads<Shape::items>(items + first, Shape::items, own_heads, op);
  } else if (first < count) {
    own.value = detail::scan_from_heads<Shape::items>(items + first, count - first, own_heads, op);
  }
  const restart_at_heads<Op> carry{op};
  const auto scanned = block::scan<Shape::threads>(own, max(ceil_div(count, Shape::items), 1), carry);
  before_thread[thread_index()] = scanned.before.value;
  __syncthreads();

  if (thread_index() == 0 && (part.a_count == 0 || part.a_first == 0 || boundaries[-1] >= 0)) {
    left.ends[tile] = {scanned.total, init, -1, false};
  }
#pragma unroll 1
  for (int n = thread_index(); n < part.a_count; n += Shape::threads) {
    // Each boundary but the very first ends a segment.
    const count_t segment = part.a_first + n - 1;
    if (segment < 0) continue;
    const int begin = boundaries[n - 1];
    const int end = boundaries[n];
    const bool has_items = end > max(begin, 0);
    T total = init;
    if (has_items) {
      const int thread = (end - 1) / Shape::items;
      total = items[end - 1];
      if (thread > 0 && begin < thread * Shape::items) total = op(before_thread[thread], total);
    }
    if (n == 0 && begin < 0) {
      left.ends[tile] = {scanned.total, total, segment, has_items};
    } else {
      out[segment] = has_items ? T(op(init, total)) : init;
    }
  }
}

template <class In, class Offsets, class Out, class T, class Op>
void reduce_in_equal_shares(call& call, In in, const segment_offsets<Offsets>& offsets, Out out, const T& init, Op op) {
  using shape = segmented_reduce_shape<T>;
  // Probes of offsets cost less bandwidth than those of a merge, so blocks search for themselves up to a larger size.
  const share_finder<exact_segment_shares<shape, Offsets>> finder(call, offsets.count + offsets.item_count,
                                                                  4 * tiles_worth_a_search_kernel);
  const carrier<T> carry(call, finder.tiles());
  if (!call.begin()) return;
  const auto shares = finder.launch(call, offsets, offsets.count, item_indices{}, offsets.item_count, less{});
  call.launch<segmented_reduce_kernel<shape, In, T, Offsets, Out, Op>>(finder.tiles(), shape::threads, shares, in, out,
                                                                       init, op, carry.view(call));
  carry.launch(call, out, init, op);
}

}  // namespace detail

// out[k] = init op first[offsets[k]] op ... op first[offsets[k + 1] - 1], computed in the type of `init`; an empty
// segment gives `init`. The operator must be associative. Returns the output's end.
template <class In, class Offsets, class Out, class T = detail::value_t<In>, class Op = plus>
Out segmented_reduce(const execution& where, In first, In last, Offsets offsets_first, Offsets offsets_last, Out out,
                     T init = T(), Op op = {}) {
  detail::call call("segmented_reduce", where);
  const auto count = call.checked_length("the input", first, last);
  const auto segments = call.checked_segments(offsets_first, offsets_last);
  call.require_array("the output", out, segments);
  call.require_apart(out, segments, first, count);
  call.require_apart(out, segments, offsets_first, segments + 1);
  const detail::segment_offsets<Offsets> offsets{offsets_first, segments + 1, count};
  if constexpr (detail::suits_long_segments<In, T, Op>) {
    if (detail::are_long_segments(call, count * sizeof(*first), segments)) {
      detail::reduce_long_segments(call, first, offsets, out, init, op);
      return out + segments;
    }
  }
  detail::reduce_in_equal_shares(call, first, offsets, out, init, op);
  return out + segments;
}

}  // namespace corank
