// The first k items in some order, and the n-th, of a range or of each of its rows. Ties go to the earlier item.
//
// Arrays of numbers in their natural order or its reverse take a few reads of the data. Anything else is sorted.
#pragma once

#include "detail/call.cuh"
#include "detail/copy_sort.cuh"
#include "detail/numbers/in_place.cuh"
#include "detail/numbers/select.cuh"
#include "discard.cuh"
#include "execution.cuh"
#include "functional.cuh"

namespace corank {
namespace detail {

template <class Key, class Out, class Indices>
__global__ void take_first_kernel(arrays<Key, std::uint64_t> sorted, equal_rows rows, count_t k, Out out,
                                  Indices indices) {
  await_previous_kernel();
  const count_t place = grid_thread_index();
  if (place >= rows.rows * k) return;
  const count_t source = place / k * rows.length + place % k;
  detail::put(out, place, [&] { return sorted.keys[source]; });
  detail::put(indices, place, [&] { return sorted.values[source]; });
}

template <bool OneRow, class It, class Out, class Indices, class Compare>
void top_k(call& call, It first, equal_rows rows, count_t k, Out out, Indices indices, Compare compare) {
  using key = value_t<It>;
  if (call.checked_count("k", k) > rows.length) {
    call.reject("k is " + std::to_string(k) + ", but there are " + std::to_string(rows.length) + " items");
  }
  require_indexable(call, rows.length);
  if (rows.rows * k == 0) return;
  const auto take_first = [&](arrays<key, std::uint64_t> sorted, equal_rows of) {
    call.launch_each<take_first_kernel<key, Out, Indices>>(rows.rows * k, sorted, of, k, out, indices);
  };
  if constexpr (is_number_array<It, Compare>) {
    using selector_t = selector<order_t<key, Compare>>;
    if (rows.length >= selector_t::least_length && k <= rows.length / 2) {
      const equal_rows chosen{rows.rows, k};
      const selector_t selector(call, rows);
      const auto keys = call.reserve<key>(rows.rows * k);
      const auto sources = call.reserve<std::uint32_t>(rows.rows * k);
      const sorted_copy<key*, Compare, std::uint64_t, OneRow> copy(call, chosen);
      if (!call.begin()) return;
      selector.split(call, detail::bits_of(first), k - 1, detail::order_of<key>(compare),
                     {detail::bits_of(call[keys]), call[sources]}, k);
      take_first(copy.run(call, call[keys], compare, call[sources]), chosen);
      return;
    }
  }
  const sorted_copy<It, Compare, std::uint64_t, OneRow> copy(call, rows);
  if (call.begin()) take_first(copy.run(call, first, compare), rows);
}

template <bool OneRow, class It, class Out, class Indices, class Compare>
void checked_top_k(call& call, It first, equal_rows rows, count_t k, Out out, Indices indices, Compare compare) {
  const count_t count = rows.rows * clamp(k, 0, rows.length);
  call.require_array("the output", out, count);
  call.require_array("the output of indices", indices, count);
  call.require_apart(out, count, indices, count, "the two outputs overlap");
  call.require_holds<Indices>("the output of indices", max(rows.length - 1, 0));
  detail::top_k<OneRow>(call, first, rows, k, out, indices, compare);
}

template <bool OneRow, class It, class Compare>
void nth_element(call& call, It first, equal_rows rows, count_t n, Compare compare) {
  using key = value_t<It>;
  const count_t count = rows.rows * rows.length;
  if (n < 0 || n > rows.length) call.reject("the n-th item lies outside the range");
  if (n == rows.length || count == 0) return;
  if constexpr (is_number_array<It, Compare>) {
    using selector_t = selector<order_t<key, Compare>>;
    if (rows.length < selector_t::least_length)
      return detail::sort_numbers(call, first, count, no_values, rows, compare);
    const selector_t selector(call, rows);
    const auto moved = call.reserve<unsigned_of<sizeof(key)>>(count);
    if (!call.begin()) return;
    selector.split(call, detail::bits_of(first), n, detail::order_of<key>(compare), {call[moved], nullptr},
                   rows.length);
    call.copy(detail::bits_of(first), call[moved], count);
  } else if constexpr (OneRow) {
    const sorter<key> sorter(call, count);
    if (call.begin()) sorter.run(call, first, detail::on_device<key>(compare));
  } else {
    const segmented_sorter<key> sorter(call, count);
    if (call.begin()) sorter.run(call, first, detail::on_device<key>(compare), offsets_of(rows));
  }
}

}  // namespace detail

// Writes the k items that stable_sort() would put first, in that order, and their indices. By default they are the
// greatest. Either output may be corank::discard.
template <class It, class Out, class Indices, class Compare = greater>
void top_k(const execution& where, It first, It last, std::int64_t k, Out out, Indices indices, Compare compare = {}) {
  detail::call call("top_k", where);
  detail::checked_top_k<true>(call, first, {1, call.checked_length("the range", first, last)}, k, out, indices,
                              compare);
}

// top_k() of each row of `row_length` items. The outputs have k items a row, and indices count from the row's start.
template <class It, class Out, class Indices, class Compare = greater>
void top_k_of_rows(const execution& where, It first, It last, std::int64_t row_length, std::int64_t k, Out out,
                   Indices indices, Compare compare = {}) {
  detail::call call("top_k_of_rows", where);
  const auto rows = detail::checked_rows(call, call.checked_length("the range", first, last), row_length);
  detail::checked_top_k<false>(call, first, rows, k, out, indices, compare);
}

// Rearranges the items so that *nth, and the sets of items before and after it, are those of stable_sort(). Equivalent
// items keep their order, and the same input always gives the same output.
template <class It, class Compare = less>
void nth_element(const execution& where, It first, It nth, It last, Compare compare = {}) {
  detail::call call("nth_element", where);
  detail::nth_element<true>(call, first, {1, call.checked_length("the range", first, last)}, nth - first, compare);
}

// nth_element() of each row of `row_length` items.
template <class It, class Compare = less>
void nth_element_of_rows(const execution& where, It first, It last, std::int64_t row_length, std::int64_t n,
                         Compare compare = {}) {
  detail::call call("nth_element_of_rows", where);
  const auto rows = detail::checked_rows(call, call.checked_length("the range", first, last), row_length);
  detail::nth_element<false>(call, first, rows, n, compare);
}

}  // namespace corank
