// Merging in shared memory: a thread's few items, and a block's share of two ranges in global memory.
#pragma once

#include "../co_rank.cuh"
#include "../detail/opaque.cuh"
#include "../detail/run_reader.cuh"
#include "copy.cuh"
#include "search.cuh"
#include "storage.cuh"

namespace corank::block {

// A sorted range in shared memory.
template <class T>
struct run {
  __device__ run<detail::opaque_t<T>> opaque() const { return {detail::opaque(first), count}; }

  const T* first;
  int count;
};

template <class T>
struct two_runs {
  run<T> a;
  run<T> b;
};

// Starts to load a window's two slices, one after the other, into room for them and two alignment slacks.
template <int Threads, class A, class B, class T, class Greedy = std::false_type>
__device__ two_runs<T> start_load_window(const window& part, A a, B b, T* shared, Greedy how = {}) {
  T* const a_items = block::aligned_like(shared, a + part.a_first);
  T* const b_items = block::aligned_like(a_items + part.a_count, b + part.b_first);
  block::start_load<Threads>(a + part.a_first, part.a_count, a_items, how);
  block::start_load<Threads>(b + part.b_first, part.b_count, b_items, how);
  return {{a_items, part.a_count}, {b_items, part.b_count}};
}

// One thread calls `visit(i, item, source)` for the `Items` items from `rank` of the merge of two runs of one array,
// `a` before `b`; `source` is the item's distance from a.first.
// Visits past the merge's end get unspecified items, which the comparator never sees; the array must extend
// `Items` places beyond both runs for them.
template <int Items, class T, class Compare, class Visit>
__device__ __forceinline__ void visit_merged(run<T> a, run<T> b, int rank, Compare compare, Visit visit) {
  const split<int> cut = corank::co_rank(rank, a.first, a.count, b.first, b.count, compare);
  detail::run_reader<T> from_a(a.first, a.count, cut.a);
  detail::run_reader<T> from_b(b.first, b.count, cut.b);
#pragma unroll
  for (int i = 0; i < Items; ++i) {
    const bool take_b = detail::takes_second(from_a, from_b, compare);
    const T item = take_b ? T(from_b.item()) : T(from_a.item());
    visit(i, item, take_b ? from_b.distance_from(a.first) : from_a.distance_from(a.first));
    from_a.advance_if(!take_b);
    from_b.advance_if(take_b);
  }
}

// The `Items` items from `rank` of the merge of two runs, under the conditions of visit_merged.
template <int Items, class T, class Compare>
__device__ __forceinline__ void merge_to_registers(run<T> a, run<T> b, int rank, Compare compare,
                                                   registers<T, Items>& merged) {
  block::visit_merged<Items>(a, b, rank, compare, [&](int i, const T& item, int) { merged[i] = item; });
}

// The shared memory that merge_by_key takes for one value.
template <class Value>
inline constexpr std::size_t staged_bytes =
    sizeof(Value) <= 32 && std::is_trivially_destructible_v<Value> ? sizeof(Value) : 0;

// A block's share, of up to `Threads * Items` items, of the merge of two ranges in global memory. Declare it
// __shared__. The whole block calls each function alike, with a barrier between one share and the next.
template <class T, int Threads, int Items>
class merge_tile {
 public:
  static constexpr int size = Threads * Items;
  static constexpr int grain = grain_for<Threads, Items>;

  // Writes the `count` items of a share to `out`, given its window, found with a grain of at most `grain`.
  template <class A, class B, class Out, class Compare>
  __device__ void merge(const window& part, int count, A a, B b, Out out, Compare compare) {
    const auto loaded = block::start_load_window<Threads>(part, a, b, items_.data(), greedy{});
    finish_loads();

    const int first = detail::thread_index() * Items;
    registers<detail::opaque_t<T>, Items> merged;
    if (first < count) {
      block::merge_to_registers(loaded.a.opaque(), loaded.b.opaque(), part.skip + first,
                                detail::compare_opaque<T, Compare>{compare}, merged);
    }
    __syncthreads();
    T* const staged = block::aligned_like(items_.data(), out);
    block::spill(merged, count - first, detail::opaque(staged) + first);
    __syncthreads();
    block::store<Threads>(staged, count, out);
  }

  // As merge(), and each key's value goes to the same place of `values_out`. Values may be of any size; only small
  // ones take shared memory.
  template <class A, class B, class AValues, class BValues, class Out, class ValuesOut, class Compare>
  __device__ void merge_by_key(const window& part, int count, A a, B b, AValues a_values, BValues b_values, Out out,
                               ValuesOut values_out, Compare compare) {
    using value = detail::common_value_t<AValues, BValues>;
    const auto keys = block::start_load_window<Threads>(part, a, b, items_.data(), greedy{});
    if constexpr (staged_bytes<value> > 0) {
      __shared__ shared_array<value, capacity + 2 * alignment_slack<value>> storage;
      const auto values = block::start_load_window<Threads>(part, a_values, b_values, storage.data(), greedy{});
      finish_loads();
      merge_staged(keys, values, part.skip, count, out, storage.data(), values_out, compare);
    } else {
      gather_merged(keys, part.skip, count, a_values + part.a_first, b_values + part.b_first, out, values_out, compare);
    }
  }

 private:
  static constexpr int capacity = size + window_slack<grain> + 2 * alignment_slack<T> + Items;

  template <class Value, class Out, class ValuesOut, class Compare>
  __device__ void merge_staged(const two_runs<T>& keys, const two_runs<Value>& values, int skip, int count, Out out,
                               Value* value_storage, ValuesOut values_out, Compare compare) {
    const int first = detail::thread_index() * Items;
    const int b_offset = static_cast<int>(keys.b.first - keys.a.first);
    const int b_shift = static_cast<int>(values.b.first - values.a.first) - b_offset;
    registers<detail::opaque_t<T>, Items> own_keys;
    registers<detail::opaque_t<Value>, Items> own_values;
    const auto keep = [&](int i, const detail::opaque_t<T>& key, int source) {
      own_keys[i] = key;
      own_values[i] = values.a.opaque().first[source < b_offset ? source : source + b_shift];
    };
    if (first < count) {
      block::visit_merged<Items>(keys.a.opaque(), keys.b.opaque(), skip + first,
                                 detail::compare_opaque<T, Compare>{compare}, keep);
    }
    __syncthreads();
    T* const merged_keys = block::aligned_like(items_.data(), out);
    Value* const merged_values = block::aligned_like(value_storage, values_out);
    block::spill(own_keys, count - first, detail::opaque(merged_keys) + first);
    block::spill(own_values, count - first, detail::opaque(merged_values) + first);
    __syncthreads();
    block::store<Threads>(merged_keys, count, out);
    block::store<Threads>(merged_values, count, values_out);
  }

  // The merge only notes where each key comes from; neighbouring threads then move neighbouring keys and values.
  template <class AValues, class BValues, class Out, class ValuesOut, class Compare>
  __device__ static void gather_merged(const two_runs<T>& keys, int skip, int count, AValues a_values, BValues b_values,
                                       Out out, ValuesOut values_out, Compare compare) {
    static_assert(capacity <= UINT16_MAX);
    __shared__ std::uint16_t sources[size];
    finish_loads();
    const int first = detail::thread_index() * Items;
    if (first < count) {
      block::visit_merged<Items>(keys.a, keys.b, skip + first, compare, [&](int i, const T&, int source) {
        sources[first + i] = static_cast<std::uint16_t>(source);
      });
    }
    __syncthreads();

    using value = detail::common_value_t<AValues, BValues>;
    const int b_offset = static_cast<int>(keys.b.first - keys.a.first);
#pragma unroll 4
    for (int place = detail::thread_index(); place < count; place += Threads) {
      const int source = sources[place];
      out[place] = keys.a.first[source];
      values_out[place] =
          source < b_offset ? value(detail::read(a_values, source)) : value(detail::read(b_values, source - b_offset));
    }
  }

  shared_array<T, capacity> items_;
};

}  // namespace corank::block
