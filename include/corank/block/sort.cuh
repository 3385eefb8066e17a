// Stable sorting of a thread's items in registers, and of a block's items in shared memory.
#pragma once

#include "copy.cuh"
#include "merge.cuh"
#include "storage.cuh"

namespace corank::block {

// Bit i says that a thread's items i and i + 1 belong to the same segment.
using joins_t = std::uint64_t;

// The joins of one segment of `count` items, of any sign, in a thread of at most 64.
__device__ inline joins_t joins_of_first(int count) {
  return count <= 1 ? 0 : ~joins_t{0} >> (65 - detail::min(count, 64));
}

// Two rounds of exchanges between neighbours, which is what keeps a sorting network stable. As many rounds as a segment
// has items sort it.
template <class T, int Items, class Joined, class Compare>
__device__ __forceinline__ void exchange_neighbours(registers<T, Items>& items, Joined joined, Compare& compare) {
  const auto exchange = [&](int i) {
    const T left = items[i];
    const T right = items[i + 1];
    const bool swap = joined(i) && compare(right, left);
    items[i] = swap ? right : left;
    items[i + 1] = swap ? left : right;
  };
  // The second round follows close behind the first, so that each join is needed only briefly.
#pragma unroll
  for (int i = 0; i < Items; i += 2) {
    if (i + 1 < Items) exchange(i);
    if (i > 0) exchange(i - 1);
  }
}

// Sorts each segment of a thread's items, in a time that grows with the longest.
template <class T, int Items, class Compare>
__device__ __forceinline__ void sort_registers(registers<T, Items>& items, joins_t joins, Compare compare) {
  static_assert(Items <= 64);
  using bits = std::conditional_t<Items <= 32, unsigned, joins_t>;
#pragma unroll 1
  for (auto unsorted = static_cast<bits>(joins);; unsorted &= unsorted >> 1) {
    // This equals `joins`, but the compiler cannot tell, and so does not give each bit a register ahead of the loop.
    const bits joined = static_cast<bits>(joins) | unsorted;
    block::exchange_neighbours(items, [&](int i) { return detail::pinned(joined & bits{1} << i) != 0; }, compare);
    unsorted &= unsorted >> 1;
    if (unsorted == 0) return;
  }
}

// Sorts all of a thread's items.
template <class T, int Items, class Compare>
__device__ __forceinline__ void sort_registers(registers<T, Items>& items, Compare compare) {
#pragma unroll 1
  for (int round = 0; round < Items; round += 2) block::exchange_neighbours(items, [](int) { return true; }, compare);
}

struct alignas(8) segment {
  int begin;
  int end;
};

// Sorts each segment of `count` items in shared memory, thread t holding those from t * Items. `joins` describes the
// thread's own items, and `segment_at(t)` is the segment that holds the first of thread t, or an empty one. The array
// must extend `Items` places beyond `Threads * Items`. The whole block calls it alike, after a barrier; it ends with
// one.
template <int Threads, int Items, class T, class SegmentAt, class Compare>
__device__ void sort_segments(T* shared, int count, joins_t joins, SegmentAt segment_at, Compare compare_items) {
  using item = detail::opaque_t<T>;
  item* const items = detail::opaque(shared);
  detail::compare_opaque<T, Compare> compare{compare_items};
  const int first = detail::thread_index() * Items;
  registers<item, Items> own;
  const bool whole_warp_joined = __all_sync(detail::all_lanes, joins == joins_of_first(Items));
  if (joins != 0) {
#pragma unroll
    for (int i = 0; i < Items; ++i) own[i] = items[first + i];
    if (whole_warp_joined) {
      block::sort_registers(own, compare);
    } else {
      block::sort_registers(own, joins, compare);
    }
    block::spill(own, count - first, items + first);
  }
  // If no segment is longer than a thread's items, each thread can merge the one that crosses into its own.
  const segment at_first = segment_at(detail::thread_index());
  const bool all_short = __syncthreads_and(at_first.end - at_first.begin <= Items) != 0;

  // Of two neighbouring sorted spans, only the segment that crosses from one to the other needs merging.
#pragma unroll 1
  for (int width = 1; width * Items < count; width *= all_short ? Threads : 2) {
    const int middle_thread = all_short ? detail::thread_index() : (detail::thread_index() & -width) | width;
    const int middle = middle_thread * Items;
    int from = 0;
    int merged = 0;
    if (middle < count) {
      const segment crossing = segment_at(middle_thread);
      const int begin = detail::max(crossing.begin, middle - width * Items);
      const int end = detail::min(crossing.end, middle + width * Items);
      from = all_short ? begin : detail::max(first, begin);
      if (begin < middle && compare(items[middle], items[middle - 1])) merged = detail::min(first + Items, end) - from;
      if (merged > 0) {
        block::merge_to_registers(run<item>{items + begin, middle - begin}, run<item>{items + middle, end - middle},
                                  from - begin, compare, own);
      }
    }
    __syncthreads();
    if (merged > 0) block::spill(own, merged, items + from);
    __syncthreads();
  }
}

// Sorts `count` items in shared memory, under the conditions of sort_segments.
template <int Threads, int Items, class T, class Compare>
__device__ void sort(T* items, int count, Compare compare) {
  const joins_t joins = joins_of_first(detail::min(count - detail::thread_index() * Items, Items));
  block::sort_segments<Threads, Items>(items, count, joins, [count](int) { return segment{0, count}; }, compare);
}

}  // namespace corank::block
