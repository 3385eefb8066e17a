// Lower and upper bounds of many sorted needles in a sorted haystack, found by merging the two.
#pragma once

#include <utility>

#include "block/copy.cuh"
#include "detail/call.cuh"
#include "detail/shape.cuh"
#include "detail/shares.cuh"
#include "execution.cuh"
#include "functional.cuh"

namespace corank {
namespace detail {

template <class Needle, class Item>
using search_shape = scaled_shape<shape<256, 23, 6>, max(sizeof(Needle), sizeof(Item))>;

// Whether an item of the haystack lies before a needle's bound.
template <bool Upper, class Compare>
struct before_bound {
  template <class Item, class Needle>
  __device__ bool operator()(const Item& item, const Needle& needle) {
    if constexpr (Upper) {
      return !compare(needle, item);
    } else {
      return compare(item, needle);
    }
  }

  Compare compare;
};

// The needles are the merge's first range, so a needle's bound is the number of other items that precede it.
template <class Shape, class Needles, class Haystack, class Out, class Before>
__global__ void __launch_bounds__(Shape::threads, resident_blocks<Shape>())
    sorted_search_kernel(merge_shares<Shape, Needles, Haystack, Before> shares, Out out) {
  using needle_t = value_t<Needles>;
  using item_t = value_t<Haystack>;
  constexpr int capacity = Shape::tile + block::window_slack<decltype(shares)::grain>;
  constexpr int alignment = max(max(alignof(needle_t), alignof(item_t)), sizeof(vector_t));
  constexpr int bytes = (capacity + Shape::items + 1) * max(sizeof(needle_t), sizeof(item_t)) + 3 * alignment;
  alignas(alignment) __shared__ unsigned char storage[bytes];
  __shared__ std::uint16_t bounds[capacity];
  __shared__ int found_range[2];

  const share own = shares.of_block();
  const block::window& part = own.window;
  needle_t* const needles = block::aligned_like(reinterpret_cast<needle_t*>(storage), shares.a + part.a_first);
  const int used = static_cast<int>(reinterpret_cast<unsigned char*>(needles + part.a_count) - storage);
  item_t* const items =
      block::aligned_like(reinterpret_cast<item_t*>(storage + round_up(used, alignment)), shares.b + part.b_first);
  block::start_load<Shape::threads>(shares.a + part.a_first, part.a_count, needles);
  block::start_load<Shape::threads>(shares.b + part.b_first, part.b_count, items);
  block::finish_loads();

  const int first = thread_index() * Shape::items;
  if (first < own.count) {
    Before before = shares.compare;
    split<int> next = corank::co_rank(part.skip + first, needles, part.a_count, items, part.b_count, before);
    if (first == 0) found_range[0] = next.a;
    needle_t needle = needles[next.a];
    item_t item = items[next.b];
    const auto step = [&] {
      if (next.b < part.b_count && (next.a >= part.a_count || before(item, needle))) {
        item = items[++next.b];
      } else {
        bounds[next.a] = static_cast<std::uint16_t>(next.b);
        needle = needles[++next.a];
      }
    };
    if (first + Shape::items <= own.count) {
#pragma unroll
      for (int i = 0; i < Shape::items; ++i) step();
    } else {
#pragma unroll 1
      for (int i = first; i < own.count; ++i) step();
    }
    if (first + Shape::items >= own.count) found_range[1] = next.a;
  }
  __syncthreads();

  const int last = found_range[1];
#pragma unroll 4
  for (int i = found_range[0] + thread_index(); i < last; i += Shape::threads) {
    // Unsorted input can leave a bound unwritten; it must still be a place in the haystack.
    out[part.a_first + i] = part.b_first + min<int>(bounds[i], part.b_count);
  }
}

struct the_bound {
  template <class Needle>
  __device__ count_t operator()(count_t bound, const Needle&) const {
    return bound;
  }
};

// `Result` turns a needle's bound into its output.
template <class Needles, class Haystack, class Out, class Before, class Result>
__global__ void binary_search_kernel(Needles needles, count_t needle_count, Haystack haystack, count_t item_count,
                                     Out out, Before before, Result result) {
  await_previous_kernel();
  const count_t index = grid_thread_index();
  if (index >= needle_count) return;
  const auto needle = detail::read(needles, index);
  // With steps that are powers of two, the last probes share a sector.
  count_t bound = 0;
  for (count_t step = count_t{1} << (63 - __clzll(item_count | 1)); step > 0; step /= 2) {
    if (step <= item_count - bound && before(detail::read(haystack, bound + step - 1), needle)) bound += step;
  }
  out[index] = result(bound, needle);
}

// With this many items a needle, searching for each touches less memory than reading the haystack would.
inline constexpr count_t sparse_ratio = 64;

// Returns the numbers of items and of needles.
template <class Haystack, class Needles, class Out>
std::pair<count_t, count_t> checked_search(const call& call, Haystack first, Haystack last, Needles needles_first,
                                           Needles needles_last, Out out) {
  const count_t item_count = call.checked_length("the haystack", first, last);
  const count_t needle_count = call.checked_length("the range of needles", needles_first, needles_last);
  call.require_array("the output", out, needle_count);
  call.require_apart(out, needle_count, first, item_count);
  call.require_apart(out, needle_count, needles_first, needle_count);
  return {item_count, needle_count};
}

template <bool Upper, class Haystack, class Needles, class Out, class Compare>
Out sorted_search(const char* name, const execution& where, Haystack first, Haystack last, Needles needles_first,
                  Needles needles_last, Out out, Compare compare) {
  using shape = search_shape<value_t<Needles>, value_t<Haystack>>;
  using before = before_bound<Upper, Compare>;
  call call(name, where);
  const auto [item_count, needle_count] = detail::checked_search(call, first, last, needles_first, needles_last, out);
  call.require_holds<Out>("the output", item_count);
  if (needle_count > item_count / sparse_ratio) {
    detail::run_on_shares<sorted_search_kernel<shape, Needles, Haystack, Out, before>, shape>(
        call, needles_first, needle_count, first, item_count, before{compare}, out);
  } else if (call.begin()) {
    call.launch_each<binary_search_kernel<Needles, Haystack, Out, before, the_bound>>(
        needle_count, needles_first, needle_count, first, item_count, out, before{compare}, the_bound{});
  }
  return out + needle_count;
}

}  // namespace detail

// out[i] is the index of the first item of [first, last) that is not before needle i. Both ranges must be sorted.
template <class Haystack, class Needles, class Out, class Compare = less>
Out sorted_lower_bound(const execution& where, Haystack first, Haystack last, Needles needles_first,
                       Needles needles_last, Out out, Compare compare = {}) {
  return detail::sorted_search<false>("sorted_lower_bound", where, first, last, needles_first, needles_last, out,
                                      compare);
}

// out[i] is the index of the first item of [first, last) that is after needle i. Both ranges must be sorted.
template <class Haystack, class Needles, class Out, class Compare = less>
Out sorted_upper_bound(const execution& where, Haystack first, Haystack last, Needles needles_first,
                       Needles needles_last, Out out, Compare compare = {}) {
  return detail::sorted_search<true>("sorted_upper_bound", where, first, last, needles_first, needles_last, out,
                                     compare);
}

}  // namespace corank
