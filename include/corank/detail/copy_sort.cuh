// Sorting equal rows that are only read, into arrays of keys and of their indices within the rows.
#pragma once

#include "by_key.cuh"
#include "merge_sort.cuh"
#include "numbers/sorter.cuh"
#include "segmented_merge_sort.cuh"

namespace corank::detail {

struct row_start {
  using result_type = count_t;
  __device__ count_t operator()(count_t row) const { return row * length; }

  count_t length;
};

inline segment_offsets<computed_range<row_start>> offsets_of(equal_rows rows) {
  return {{{rows.length}}, rows.rows + 1, rows.rows * rows.length};
}

inline equal_rows checked_rows(const call& call, count_t count, count_t length) {
  if (length <= 0 ? length < 0 || count > 0 : count % length != 0) {
    call.reject(std::to_string(count) + " items are no whole number of rows of " + std::to_string(length));
  }
  return {length == 0 ? 0 : count / length, length};
}

inline void require_indexable(const call& call, count_t length) {
  if (length > UINT32_MAX) call.reject("indices are limited to 2^32 - 1 items");
}

// `Index` is no_value, std::uint32_t or std::uint64_t. Indices travel as 32 bits, and widen with the last step.
template <class Order, class Index>
class number_copy_sorter {
  using bits = typename Order::bits;
  using value = std::conditional_t<std::is_same_v<Index, no_value>, no_value, std::uint32_t>;
  using sorter = number_sorter<Order, value>;
  static constexpr bool widens = !std::is_same_v<Index, value>;

 public:
  number_copy_sorter(call& call, equal_rows rows, bool writes_keys)
      : rows_(rows), sorter_(call, rows, sorter::limits_of(call)) {
    if (value_bytes<value> > 0) require_indexable(call, rows.length);
    const count_t count = sorter_.moves_items() ? rows.rows * rows.length : 0;
    const count_t at_home = sizeof(bits) > 2 ? count : 0;
    home_keys_ = call.reserve<bits>(writes_keys ? 0 : at_home);
    home_values_ = call.reserve<value>(widens ? at_home : 0);
    spare_keys_ = call.reserve<bits>(count);
    spare_values_ = call.reserve<value>(value_bytes<value> > 0 ? count : 0);
  }

  // `indices` may give each key's index in place of its own.
  void run(call& call, const bits* keys, arrays<bits, Index> result, Order order, value* indices = nullptr) const {
    arrays<bits, value> home{result.keys != nullptr ? result.keys : call[home_keys_], call[home_values_]};
    if constexpr (!widens) home.values = result.values;
    sorter_.run(call,
                number_arrays<bits, value, Index>{
                    {const_cast<bits*>(keys), indices}, home, {call[spare_keys_], call[spare_values_]}, result},
                rows_, order);
  }

 private:
  equal_rows rows_;
  sorter sorter_;
  scratch_array<bits> home_keys_{};
  scratch_array<value> home_values_{};
  scratch_array<bits> spare_keys_{};
  scratch_array<value> spare_values_{};
};

template <class It, class Index>
__global__ void copy_with_indices_kernel(It items, equal_rows rows, value_t<It>* keys, Index* indices) {
  await_previous_kernel();
  const count_t index = grid_thread_index();
  if (index >= rows.rows * rows.length) return;
  keys[index] = detail::read(items, index);
  if constexpr (value_bytes<Index> > 0) indices[index] = rows.rows == 1 ? index : index % rows.length;
}

// The sorted keys and their indices, in scratch memory. `OneRow` saves compiling the segmented sort.
template <class It, class Compare, class Index, bool OneRow, bool Numbers = is_number_array<It, Compare>>
class sorted_copy {
  using key = value_t<It>;
  using item = std::conditional_t<(value_bytes<Index> > 0), keyed<key, Index>, key>;

 public:
  sorted_copy(call& call, equal_rows rows)
      : rows_(rows),
        keys_(call.reserve<key>(rows.rows * rows.length)),
        indices_(call.reserve<Index>(value_bytes<Index> > 0 ? rows.rows * rows.length : 0)),
        sorter_(call, rows.rows * rows.length) {}

  arrays<key, Index> run(call& call, It items, Compare compare) const {
    const auto sort = [&](auto range, auto order) {
      if constexpr (OneRow) {
        sorter_.run(call, range, order);
      } else {
        sorter_.run(call, range, order, offsets_of(rows_));
      }
    };
    call.launch_each<copy_with_indices_kernel<It, Index>>(rows_.rows * rows_.length, items, rows_, call[keys_],
                                                          call[indices_]);
    const auto order = detail::on_device<key>(compare);
    if constexpr (value_bytes<Index> > 0) {
      sort(keyed_range<key*, Index*>{call[keys_], call[indices_]}, by_key<std::remove_const_t<decltype(order)>>{order});
    } else {
      sort(call[keys_], order);
    }
    return {call[keys_], call[indices_]};
  }

 private:
  equal_rows rows_;
  scratch_array<key> keys_;
  scratch_array<Index> indices_;
  std::conditional_t<OneRow, sorter<item>, segmented_sorter<item>> sorter_;
};

template <class It, class Compare, class Index, bool OneRow>
class sorted_copy<It, Compare, Index, OneRow, true> {
  using key = value_t<It>;

 public:
  sorted_copy(call& call, equal_rows rows)
      : keys_(call.reserve<key>(rows.rows * rows.length)),
        indices_(call.reserve<Index>(value_bytes<Index> > 0 ? rows.rows * rows.length : 0)),
        sorter_(call, rows, true) {}

  template <class... GivenIndices>
  arrays<key, Index> run(call& call, It items, Compare compare, GivenIndices... given) const {
    sorter_.run(call, detail::bits_of(items), {detail::bits_of(call[keys_]), call[indices_]},
                detail::order_of<key>(compare), given...);
    return {call[keys_], call[indices_]};
  }

 private:
  scratch_array<key> keys_;
  scratch_array<Index> indices_;
  number_copy_sorter<order_t<key, Compare>, Index> sorter_;
};

}  // namespace corank::detail
