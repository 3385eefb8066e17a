// Reduction of every segment of a range. Blocks take equal shares of items and boundaries together, so the time does
// not depend on the segments' lengths.
#pragma once

#include "block/copy.cuh"
#include "block/scan.cuh"
#include "detail/call.cuh"
#include "detail/segments.cuh"
#include "detail/shape.cuh"
#include "detail/shares.cuh"
#include "detail/tile_prefix.cuh"
#include "execution.cuh"
#include "functional.cuh"

namespace corank {
namespace detail {

// Each thread also keeps one total in shared memory, which for wide items is as much as its part of the tile.
template <class T>
using segmented_reduce_shape = shape_within<(sizeof(T) <= 8 ? 31 : 20) * 1024, sizeof(T), 256, 31, 5>;

// How a reduction's items reach shared memory, and the tuning that goes with it.
template <class In, class T>
struct plain_items {
  using shape = segmented_reduce_shape<T>;
  static constexpr int shared_percent = cudaSharedmemCarveoutDefault;
  // Probes of offsets cost less bandwidth than those of a merge, so blocks search for themselves up to a larger size.
  static constexpr count_t worth_a_search_kernel = 4 * tiles_worth_a_search_kernel;

  // Starts to load a share's items, calls `meanwhile()`, and returns where in `room` they are after finish_loads().
  template <class Meanwhile>
  __device__ T* load(const block::window& part, T* room, Meanwhile meanwhile) const {
    T* const items = block::aligned_like(room, in + part.b_first);
    block::start_load<shape::threads>(in + part.b_first, part.b_count, items);
    meanwhile();
    return items;
  }

  In in;
};

// The total of some consecutive items, from the last head of a segment among them, if any.
template <class T>
struct open_total {
  T value;
  int has_head;
};

template <class Op>
struct restart_at_heads {
  template <class T>
  __device__ open_total<T> operator()(const open_total<T>& earlier, const open_total<T>& later) {
    if (later.has_head != 0) return later;
    return {T(op(earlier.value, later.value)), earlier.has_head};
  }

  Op op;
};

// What a tile leaves undone: only its first boundary can end a segment that began in an earlier tile.
template <class T>
struct tile_ends {
  open_total<T> last;
  T first;          // The total of that segment's items in this tile, if it has any.
  count_t segment;  // That segment, or -1 if there is none.
  bool first_has_items;
};

template <class T>
using carry_shape = shape<sizeof(T) <= 64 ? 256 : warp_size, 1, 1>;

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

template <class Source, class T, class Offsets, class Out, class Op, class Shape = typename Source::shape>
__global__ void __launch_bounds__(Shape::threads, resident_blocks<Shape>())
    segmented_reduce_kernel(exact_segment_shares<Shape, Offsets> shares, Source source, Out out, T init, Op op,
                            tile_ends<T>* ends, tile_prefix<open_total<T>> carry_prefix) {
  static_assert(Shape::items <= 32 && Shape::tile <= INT16_MAX);
  // The items fill it from the front and the boundaries from the back: together they are no more than a tile.
  constexpr int places = (Shape::tile + block::alignment_slack<T> + 1) * (sizeof(T) == 1 ? 2 : 1);
  __shared__ block::shared_array<T, places> storage;
  __shared__ block::shared_array<T, Shape::threads> before_thread;
  __shared__ unsigned heads[Shape::threads];
  if (blockIdx.x == 0) carry_prefix.clear(1);
  heads[thread_index()] = 0;
  __syncthreads();
  const unsigned tile = blockIdx.x;
  const segment_offsets<Offsets>& offsets = shares.a;
  const block::window part = shares.of_block().window;
  const int count = part.b_count;

  auto* const boundaries = reinterpret_cast<std::int16_t*>(storage.bytes) + (places * sizeof(T) / 2 - part.a_count);
  T* const items =
      source.load(part, storage.data(), [&] { detail::place_boundaries<Shape>(offsets, part, boundaries, heads); });
  block::finish_loads();

  const int first = thread_index() * Shape::items;
  const unsigned own_heads = heads[thread_index()];
  const bool full = first + Shape::items <= count;
  open_total<T> own{init, first >= count || own_heads != 0};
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
    ends[tile] = {scanned.total, init, -1, false};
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
      ends[tile] = {scanned.total, total, segment, has_items};
    } else {
      out[segment] = has_items ? T(op(init, total)) : init;
    }
  }
}

// Finishes the segments that cross tiles, by a scan with one tile for each thread.
template <class T, class Out, class Op>
__global__ void __launch_bounds__(carry_shape<T>::threads)
    carry_segments_kernel(const tile_ends<T>* ends, count_t tiles, Out out, T init, Op op,
                          tile_prefix<open_total<T>> prefix) {
  constexpr int threads = carry_shape<T>::threads;
  await_previous_kernel();
  const count_t tile = grid_thread_index();
  const tile_ends<T> own = ends[min(tile, tiles - 1)];
  restart_at_heads<Op> carry{op};
  const auto scanned =
      block::scan<threads>(own.last, static_cast<int>(min(tiles - tile + thread_index(), threads)), carry);
  open_total<T> before = prefix.template exchange<threads>(blockIdx.x, scanned.total, carry);
  if (tile >= tiles || own.segment < 0) return;
  if (thread_index() > 0) before = blockIdx.x == 0 ? scanned.before : carry(before, scanned.before);
  const T total = op(init, before.value);
  out[own.segment] = own.first_has_items ? T(op(total, own.first)) : total;
}

template <class Source, class Offsets, class Out, class T, class Op>
void reduce_segments(call& call, const Source& source, const segment_offsets<Offsets>& offsets, Out out, T init,
                     Op op) {
  using shape = typename Source::shape;
  using prefix_t = tile_prefix<open_total<T>>;
  constexpr auto kernel = segmented_reduce_kernel<Source, T, Offsets, Out, Op>;
  call.require_array("the output", out, offsets.count - 1);
  call.require_apart(out, offsets.count - 1, offsets.offsets, offsets.count);
  const share_finder<exact_segment_shares<shape, Offsets>> finder(call, offsets.count + offsets.item_count,
                                                                  Source::worth_a_search_kernel);
  const count_t tiles = finder.tiles();
  const auto carry_blocks = static_cast<int>(ceil_div(tiles, carry_shape<T>::threads));
  const auto ends = call.reserve<tile_ends<T>>(tiles);
  const auto words = call.reserve<typename prefix_t::word>(prefix_t::words_for(carry_blocks));
  if (!call.begin()) return;
  if constexpr (Source::shared_percent != cudaSharedmemCarveoutDefault) {
    call.prefer_shared_memory<kernel>(Source::shared_percent);
  }
  const prefix_t prefix{call[words], carry_blocks};
  const auto shares = finder.launch(call, offsets, offsets.count, item_indices{}, offsets.item_count, less{});
  call.launch<kernel>(tiles, shape::threads, shares, source, out, init, op, call[ends], prefix);
  if (tiles > 1) {
    call.launch<carry_segments_kernel<T, Out, Op>>(carry_blocks, carry_shape<T>::threads, call[ends], tiles, out, init,
                                                   op, prefix);
  }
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
  call.require_apart(out, segments, first, count);
  detail::reduce_segments(call, detail::plain_items<In, T>{first},
                          detail::segment_offsets<Offsets>{offsets_first, segments + 1, count}, out, init, op);
  return out + segments;
}

}  // namespace corank
