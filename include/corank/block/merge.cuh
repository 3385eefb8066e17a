// Merging in shared memory: a thread's few items, and a block's share of two ranges in global memory.
#pragma once

#include "../co_rank.cuh"
#include "copy.cuh"
#include "search.cuh"
#include "storage.cuh"

namespace corank::block {

// A sorted range in shared memory.
template <class T>
struct run {
  const T* first;
  int count;
};

// One thread calls `visit(i, item, source)` for the `Items` items from `rank` of the merge of two runs of one array.
// Visits past the merge's end get unspecified items, which the comparator never sees; the array must extend
// `Items` places beyond both runs for them.
template <int Items, class T, class Compare, class Visit>
__device__ __forceinline__ void visit_merged(run<T> a, run<T> b, int rank, Compare compare, Visit visit) {
  const split<int> cut = corank::co_rank(rank, a.first, a.count, b.first, b.count, compare);
  const T* const array = a.first;
  const int b_offset = static_cast<int>(b.first - array);
  const int a_end = a.count;
  const int b_end = b_offset + b.count;
  int a_next = cut.a;
  int b_next = b_offset + cut.b;
  T a_item = array[a_next];
  T b_item = array[b_next];
#pragma unroll
  for (int i = 0; i < Items; ++i) {
    const bool take_b = b_next < b_end && (a_next >= a_end || compare(b_item, a_item));
    const int source = take_b ? b_next : a_next;
    visit(i, take_b ? b_item : a_item, source);
    if (i + 1 < Items) {
      // One load for the whole warp meets fewer bank conflicts than one for each side.
      const T next = array[source + 1];
      if (take_b) {
        b_item = next;
        b_next = source + 1;
      } else {
        a_item = next;
        a_next = source + 1;
      }
    }
  }
}

// The `Items` items from `rank` of the merge of two runs, under the conditions of visit_merged.
template <int Items, class T, class Compare>
__device__ __forceinline__ void merge_to_registers(run<T> a, run<T> b, int rank, Compare compare,
                                                   registers<T, Items>& merged) {
  block::visit_merged<Items>(a, b, rank, compare, [&](int i, const T& item, int) { merged[i] = item; });
}

// A block's share, of up to `Threads * Items` items, of the merge of two ranges in global memory. Declare it
// __shared__. The whole block calls each function alike, with a barrier between one share and the next.
template <class T, int Threads, int Items>
class merge_tile {
  // Searching stops this far short of the exact cut: loading a few spare items is quicker than one more round.
  static constexpr int grain =
      detail::min(detail::floor_power_of_two(detail::max(Threads * Items / 48, 1)), Threads & -Threads);

 public:
  static constexpr int size = Threads * Items;

  // Writes items [rank, rank + count) of the merge to out[0, count). `rank` is a multiple of `size`, and `count` is
  // `size` unless the merge ends sooner.
  template <class A, class B, class Out, class Compare>
  __device__ void merge(std::int64_t rank, int count, A a, std::int64_t a_count, B b, std::int64_t b_count, Out out,
                        Compare compare) {
    const window part = block::find_window<Threads, grain>(rank, count, a, a_count, b, b_count, compare);
    const runs loaded = start_loads(a, b, part);
    finish_loads();

    const int first = detail::thread_index() * Items;
    registers<T, Items> merged;
    if (first < count) block::merge_to_registers(loaded.a, loaded.b, part.skip + first, compare, merged);
    __syncthreads();
    T* const staged = block::aligned_like(items_.data(), out);
    block::spill(merged, count - first, staged + first);
    __syncthreads();
    block::store<Threads>(staged, count, out);
  }

  // As merge(), and each key's value goes to the same place of `values_out`. Values never pass through shared memory,
  // so they may be of any size.
  template <class A, class B, class AValues, class BValues, class Out, class ValuesOut, class Compare>
  __device__ void merge_by_key(std::int64_t rank, int count, A a, std::int64_t a_count, B b, std::int64_t b_count,
                               AValues a_values, BValues b_values, Out out, ValuesOut values_out, Compare compare) {
    static_assert(capacity <= UINT16_MAX);
    __shared__ std::uint16_t sources[size];
    const window part = block::find_window<Threads, grain>(rank, count, a, a_count, b, b_count, compare);
    const runs loaded = start_loads(a, b, part);
    const auto a_sources = a_values + part.a_first;
    const auto b_sources = b_values + part.b_first;
#ifndef NO_PREFETCH
    block::prefetch<Threads>(a_sources, part.a_count);
    block::prefetch<Threads>(b_sources, part.b_count);
#endif
    finish_loads();

    const int first = detail::thread_index() * Items;
    if (first < count) {
      block::visit_merged<Items>(loaded.a, loaded.b, part.skip + first, compare, [&](int i, const T&, int source) {
        sources[first + i] = static_cast<std::uint16_t>(source);
      });
    }
    __syncthreads();

    using value = detail::common_value_t<AValues, BValues>;
    constexpr int batch = detail::clamp(static_cast<int>(96 / sizeof(value)), 1, Items);
    const int b_offset = static_cast<int>(loaded.b.first - loaded.a.first);
#pragma unroll 1
    for (int base = detail::thread_index(); base < count; base += batch * Threads) {
      registers<value, batch> values;
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        const int place = base + i * Threads;
        if (place >= count) continue;
        const int source = sources[place];
        if (source < b_offset) {
          values[i] = detail::read(a_sources, source);
        } else {
          values[i] = detail::read(b_sources, source - b_offset);
        }
        out[place] = loaded.a.first[source];
      }
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        if (base + i * Threads < count) values_out[base + i * Threads] = values[i];
      }
    }
  }

 private:
  static constexpr int capacity = size + window_slack<grain> + 2 * alignment_slack<T> + Items;

  struct runs {
    run<T> a;
    run<T> b;
  };

  template <class A, class B>
  __device__ runs start_loads(A a, B b, const window& part) {
    T* const a_items = block::aligned_like(items_.data(), a + part.a_first);
    T* const b_items = block::aligned_like(a_items + part.a_count, b + part.b_first);
    block::start_load<Threads>(a + part.a_first, part.a_count, a_items);
    block::start_load<Threads>(b + part.b_first, part.b_count, b_items);
    return {{a_items, part.a_count}, {b_items, part.b_count}};
  }

  shared_array<T, capacity> items_;
};

}  // namespace corank::block
