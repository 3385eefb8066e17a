// The stable merge sort: blocks sort tiles, and each pass over memory then merges up to 16 runs at a time.
#pragma once

#include "../block/sort.cuh"
#include "call.cuh"
#include "multiway.cuh"
#include "shape.cuh"

namespace corank::detail {

template <class T>
using sort_shape = merging_shape<sizeof(T), 35>;

// A few large tiles would keep only a few multiprocessors busy, and for longer. A small input of narrow items is cut
// into up to 16 of these instead, which merge_by_ranks_kernel joins.
template <class T>
using small_sort_shape = merging_shape<sizeof(T), sizeof(T) <= 8 ? 9 : 11>;

template <class T>
inline constexpr bool has_small_shape = sort_shape<T>::items > 15;

template <class Shape, class In, class Out, class Compare>
__global__ void __launch_bounds__(Shape::threads, resident_blocks<Shape>())
    sort_tiles_kernel(In in, count_t total_count, Out out, value_t<In>* samples, Compare compare) {
  using item = value_t<In>;
  __shared__ block::shared_array<item, Shape::tile + block::alignment_slack<item> + Shape::items> storage;
  await_previous_kernel();
  const count_t first = count_t{blockIdx.x} * Shape::tile;
  const int count = static_cast<int>(min(total_count - first, Shape::tile));
  item* const items = block::aligned_like(storage.data(), in + first);
  block::start_load<Shape::threads>(in + first, count, items);
  block::finish_loads();
  block::sort<Shape::threads, Shape::items>(items, count, compare);
  block::store<Shape::threads>(items, count, out + first);
  if (samples != nullptr) detail::store_samples<Shape::threads>(items, count, first, samples);
}

// Each item finds its own place, with a thread to search each run.
template <class T, class Out, class Compare>
__global__ void merge_by_ranks_kernel(const T* runs, int count, int length, Out out, Compare compare) {
  await_previous_kernel();
  const int own = min(static_cast<int>(grid_thread_index() / max_ways), count - 1);
  const int first = min(thread_index() % max_ways * length, count);
  const int last = min(first + length, count);
  const T item = runs[own];
  int rank = own - first;
  if (own < first || own >= last) {
    const auto precedes = [&](int index) {
      return own < first ? compare(runs[index], item) : !compare(item, runs[index]);
    };
    rank = detail::partition_point(first, last, precedes) - first;
  }
#pragma unroll
  for (int distance = 1; distance < max_ways; distance *= 2) rank += __shfl_xor_sync(all_lanes, rank, distance);
  if (grid_thread_index() == count_t{own} * max_ways) out[rank] = item;
}

template <class T>
class sorter {
  using shape = sort_shape<T>;
  static constexpr int stride = multiway_shape<T>::stride;
  using small_shape = small_sort_shape<T>;
  static_assert(shape::tile % stride == 0);

 public:
  sorter(call& call, count_t count) : count_(count), sample_count_(call.checked_blocks(count / stride)) {
    if (is_small()) {
      buffer_ = call.reserve<T>(count > small_shape::tile ? count : 0);
      return;
    }
    count_t most_shares = 0;
    for (count_t length = shape::tile; length < count; ++passes_) {
      const auto runs = runs_of(static_cast<T*>(nullptr), length);
      most_shares = max(most_shares, count_t{runs.groups} * detail::layout_for<T>(runs).shares_per_group);
      length *= runs.ways;
    }
    buffer_ = call.reserve<T>(passes_ > 0 ? count : 0);
    samples_ = call.reserve<T>(passes_ > 0 ? sample_count_ : 0);
    splitters_ = call.reserve<splitter>(most_shares);
  }

  template <class It, class Compare>
  void run(call& call, It items, Compare compare) const {
    if constexpr (has_small_shape<T>) {
      if (is_small()) return run_small(call, items, compare);
    }
    const auto sort_tiles = [&](auto out) {
      launch_tiles<shape>(call, items, out, passes_ > 0 ? call[samples_] : nullptr, compare);
    };
    count_t length = shape::tile;
    const auto merge_runs = [&](auto in, auto out, bool last) {
      const auto runs = runs_of(in, length);
      detail::merge_groups(call, runs, call[samples_], !last, call[splitters_], out, compare);
      length *= runs.ways;
    };
    // The passes alternate between the two arrays, and must end in the caller's.
    passes_ % 2 == 0 ? sort_tiles(items) : sort_tiles(call[buffer_]);
    for (int left = passes_; left > 0; --left) {
      left % 2 == 0 ? merge_runs(items, call[buffer_], false) : merge_runs(call[buffer_], items, left == 1);
    }
  }

 private:
  bool is_small() const { return has_small_shape<T> && count_ <= max_ways * small_shape::tile; }

  template <class Shape, class It, class Out, class Compare>
  void launch_tiles(call& call, It items, Out out, T* samples, Compare compare) const {
    call.launch<sort_tiles_kernel<Shape, It, Out, Compare>>(ceil_div(count_, Shape::tile), Shape::threads, items,
                                                            count_, out, samples, compare);
  }

  template <class It, class Compare>
  void run_small(call& call, It items, Compare compare) const {
    if (count_ <= small_shape::tile) return launch_tiles<small_shape>(call, items, items, nullptr, compare);
    launch_tiles<small_shape>(call, items, call[buffer_], nullptr, compare);
    call.launch_each<merge_by_ranks_kernel<T, It, Compare>>(count_ * max_ways, call[buffer_], static_cast<int>(count_),
                                                            small_shape::tile, items, compare);
  }

  template <class It>
  regular_runs<It> runs_of(It items, count_t length) const {
    const int ways = ways_for(ceil_div(count_, length));
    const auto groups = static_cast<int>(ceil_div(count_, length * ways));
    return {items, count_, length, ways, static_cast<int>(length / stride), sample_count_, groups};
  }

  count_t count_;
  int sample_count_;
  int passes_ = 0;
  scratch_array<T> buffer_{};
  scratch_array<T> samples_{};
  scratch_array<splitter> splitters_{};
};

}  // namespace corank::detail
