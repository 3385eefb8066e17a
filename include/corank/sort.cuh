// The stable merge sort: blocks sort tiles, and each pass over memory then merges up to 16 runs at a time.
#pragma once

#include "block/sort.cuh"
#include "detail/by_key.cuh"
#include "detail/call.cuh"
#include "detail/multiway.cuh"
#include "detail/shape.cuh"
#include "execution.cuh"
#include "functional.cuh"

namespace corank {
namespace detail {

template <class T>
using sort_shape = merging_shape<sizeof(T), 35>;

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

template <class T>
class sorter {
  using shape = sort_shape<T>;
  static constexpr int stride = multiway_shape<T>::stride;
  static_assert(shape::tile % stride == 0);

 public:
  sorter(call& call, count_t count) : count_(count), sample_count_(call.checked_blocks(count / stride)) {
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
    const auto sort_tiles = [&](auto out) {
      call.launch<sort_tiles_kernel<shape, It, decltype(out), Compare>>(
          ceil_div(count_, shape::tile), shape::threads, items, count_, out, passes_ > 0 ? call[samples_] : nullptr,
          compare);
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

}  // namespace detail

// Sorts in place; equivalent items keep their order.
template <class It, class Compare = less>
void stable_sort(const execution& where, It first, It last, Compare compare = {}) {
  detail::call call("stable_sort", where);
  const detail::sorter<detail::value_t<It>> sorter(call, call.checked_length("the range", first, last));
  if (call.begin()) sorter.run(call, first, compare);
}

// Sorts the keys as stable_sort() does, and moves each key's value with it.
template <class Keys, class Values, class Compare = less>
void stable_sort_by_key(const execution& where, Keys first, Keys last, Values values, Compare compare = {}) {
  detail::call call("stable_sort_by_key", where);
  detail::sort_by_key<detail::sorter>(call, first, call.checked_length("the range of keys", first, last), values,
                                      compare);
}

}  // namespace corank
