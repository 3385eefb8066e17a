// Prefix scans in one pass over the data, with results that repeat bit for bit.
#pragma once

#include "block/copy.cuh"
#include "block/scan.cuh"
#include "detail/call.cuh"
#include "detail/shape.cuh"
#include "detail/tile_prefix.cuh"
#include "execution.cuh"
#include "functional.cuh"

namespace corank {
namespace detail {

// Items of eight bytes get fewer threads rather than fewer items each, since the threads' totals cost more to scan.
template <class T>
using scan_shape = shape_within<43 * 1024, sizeof(T), sizeof(T) == 8 ? 128 : 256, 43, 5>;

// Stands for the initial value of a scan that has none.
struct no_init {};

// As in Thrust, an initial 0 does not make an inclusive scan of wider numbers count in `int`.
template <class Init, class Item>
using inclusive_total_t = typename std::conditional_t<std::is_arithmetic_v<Init> && std::is_arithmetic_v<Item>,
                                                      std::common_type<Init, Item>, std::remove_cv<Init>>::type;

template <class T>
__global__ void clear_prefix_kernel(tile_prefix<T> prefix) {
  await_previous_kernel();
  prefix.clear();
}

// Replaces a thread's `count` items by their scan, which continues from `running` if there is anything before them.
template <bool Exclusive, int Items, class T, class Op>
__device__ void scan_own_items(T* items, int count, bool continues, T running, Op op) {
#pragma unroll
  for (int i = 0; i < Items; ++i) {
    if (i >= count) continue;
    const T through = i > 0 || continues ? T(op(running, items[i])) : items[i];
    items[i] = Exclusive ? running : through;
    running = through;
  }
}

// Items wait in shared memory, not in registers, so that more tiles are in flight while each waits for its prefix.
template <class Shape, bool Exclusive, class T, class In, class Out, class Init, class Op>
__global__ void __launch_bounds__(Shape::threads, resident_blocks<Shape>())
    scan_kernel(In in, count_t total_count, Out out, Init init, Op op, tile_prefix<T> prefix, int tiles_ahead) {
  constexpr bool has_init = !std::is_same_v<Init, no_init>;
  __shared__ block::shared_array<T, Shape::tile + block::alignment_slack<T>> storage;
  const int tile = static_cast<int>(blockIdx.x);
  const count_t tile_first = count_t{tile} * Shape::tile;
  const int count = static_cast<int>(min(total_count - tile_first, Shape::tile));
  T* const items = block::aligned_like(storage.data(), in + tile_first);
  block::start_load<Shape::threads>(in + tile_first, count, items);
  if (const count_t ahead = tile_first + count_t{tiles_ahead} * Shape::tile; ahead < total_count) {
    block::prefetch<Shape::threads>(in + ahead, static_cast<int>(min(total_count - ahead, Shape::tile)));
  }
  block::finish_loads();

  const int first = thread_index() * Shape::items;
  T own_total = items[first < count ? first : 0];
#pragma unroll
  for (int i = 1; i < Shape::items; ++i) {
    if (count == Shape::tile || first + i < count) own_total = op(own_total, items[first + i]);
  }
  const auto scanned = block::scan<Shape::threads>(own_total, ceil_div(count, Shape::items), op);
  await_previous_kernel();  // It only clears the prefix.
  T running = prefix.template exchange<Shape::threads>(tile, scanned.total, op);

  if (first < count) {
    const bool tile_continues = has_init || tile > 0;
    if constexpr (has_init) running = tile == 0 ? init : T(op(init, running));
    if (first > 0) running = tile_continues ? T(op(running, scanned.before)) : scanned.before;
    const bool continues = tile_continues || first > 0;
    if (count == Shape::tile) {
      detail::scan_own_items<Exclusive, Shape::items>(items + first, Shape::items, continues, running, op);
    } else {
      detail::scan_own_items<Exclusive, Shape::items>(items + first, count - first, continues, running, op);
    }
  }
  __syncthreads();
  block::store<Shape::threads, true>(items, count, out + tile_first);
}

template <bool Exclusive, class T, class In, class Out, class Init, class Op>
Out scan(const char* name, const execution& where, In first, In last, Out out, Init init, Op op) {
  using shape = scan_shape<T>;
  call call(name, where);
  const count_t count = call.checked_length("the input", first, last);
  call.require_array("the output", out, count);
  call.require_same_or_apart(out, first, count);
  if (count == 0) return out;
  const int tiles = call.checked_blocks(ceil_div(count, shape::tile));
  const count_t word_count = tile_prefix<T>::words_for(tiles);
  const auto words = call.reserve<typename tile_prefix<T>::word>(word_count);
  if (call.begin()) {
    const tile_prefix<T> prefix{call[words], tiles};
    call.launch_each<clear_prefix_kernel<T>>(word_count, prefix);
    call.launch<scan_kernel<shape, Exclusive, T, In, Out, Init, Op>>(tiles, shape::threads, first, count, out, init, op,
                                                                     prefix, tiles_to_prefetch_ahead(call));
  }
  return out + count;
}

}  // namespace detail

// out[i] = first[0] op ... op first[i]. The operator must be associative. `out` may be `first`.
template <class In, class Out, class Op = plus>
Out inclusive_scan(const execution& where, In first, In last, Out out, Op op = {}) {
  return detail::scan<false, detail::value_t<In>>("inclusive_scan", where, first, last, out, detail::no_init{}, op);
}

// out[i] = init op first[0] op ... op first[i]. Numbers are combined in the common type of `init` and the items, and
// anything else in the type of `init`.
template <class In, class Out, class T, class Op>
Out inclusive_scan(const execution& where, In first, In last, Out out, T init, Op op) {
  using total = detail::inclusive_total_t<T, detail::value_t<In>>;
  return detail::scan<false, total>("inclusive_scan", where, first, last, out, total(init), op);
}

// out[i] = init op first[0] op ... op first[i - 1], computed in the type of `init`. `out` may be `first`.
template <class In, class Out, class T = detail::value_t<In>, class Op = plus>
Out exclusive_scan(const execution& where, In first, In last, Out out, T init = T(), Op op = {}) {
  return detail::scan<true, T>("exclusive_scan", where, first, last, out, init, op);
}

}  // namespace corank
