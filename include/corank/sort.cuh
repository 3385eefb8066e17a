// The stable sorts. Arrays of numbers in their natural order or its reverse go to the number sort, and everything else
// to the merge sort.
#pragma once

#include "detail/by_key.cuh"
#include "detail/call.cuh"
#include "detail/merge_sort.cuh"
#include "detail/numbers/in_place.cuh"
#include "execution.cuh"
#include "functional.cuh"

namespace corank {

// Sorts in place; equivalent items keep their order.
template <class It, class Compare = less>
void stable_sort(const execution& where, It first, It last, Compare compare = {}) {
  detail::call call("stable_sort", where);
  const auto count = call.checked_length("the range", first, last);
  if constexpr (detail::is_number_array<It, Compare>) {
    detail::sort_numbers(call, first, count, detail::no_values, detail::equal_rows{1, count}, compare);
  } else {
    const detail::sorter<detail::value_t<It>> sorter(call, count);
    if (call.begin()) sorter.run(call, first, detail::on_device<detail::value_t<It>>(compare));
  }
}

// Sorts the keys as stable_sort() does, and moves each key's value with it.
template <class Keys, class Values, class Compare = less>
void stable_sort_by_key(const execution& where, Keys first, Keys last, Values values, Compare compare = {}) {
  detail::call call("stable_sort_by_key", where);
  const auto count = detail::checked_pairs(call, first, last, values);
  if constexpr (detail::is_number_array<Keys, Compare>) {
    detail::sort_numbers(call, first, count, values, detail::equal_rows{1, count}, compare);
  } else {
    detail::sort_by_key<detail::sorter>(call, first, count, values, detail::on_device<detail::value_t<Keys>>(compare));
  }
}

}  // namespace corank
