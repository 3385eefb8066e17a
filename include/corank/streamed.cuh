// Stable merges and sorts of data that need not fit on a device, on one device or several.
//
// A range may lie in any host memory, in a mapped file, or on any device. The comparator runs on the host too. A call
// returns when its output is complete.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "budget.cuh"
#include "detail/streamed/typed.cuh"
#include "functional.cuh"

namespace corank {

// Merges two sorted ranges into `out`, and returns the output's end. Of equivalent items, those of `a` come first.
template <class T, class Compare = less>
T* merge(const budget& limits, const T* a_first, const T* a_last, const T* b_first, const T* b_last, T* out,
         Compare compare = {}) {
  const detail::call call("merge", on(nullptr));
  return out + detail::merge_into(call, limits, detail::merge_step<T>(compare),
                                  {detail::checked_input(call, "the first range", a_first, a_last),
                                   detail::checked_input(call, "the second range", b_first, b_last)},
                                  out, detail::no_values, compare);
}

// Merges the keys as merge() does, moves each key's value with it, and returns the ends of both outputs.
template <class T, class Value, class Compare = less>
std::pair<T*, Value*> merge_by_key(const budget& limits, const T* a_first, const T* a_last, const T* b_first,
                                   const T* b_last, const Value* a_values, const Value* b_values, T* out,
                                   Value* values_out, Compare compare = {}) {
  const detail::call call("merge_by_key", on(nullptr));
  const auto total =
      detail::merge_into(call, limits, detail::merge_step<T, Value>(compare),
                         {detail::checked_keys(call, "the first range of keys", a_first, a_last, a_values),
                          detail::checked_keys(call, "the second range of keys", b_first, b_last, b_values)},
                         out, values_out, compare);
  return {out + total, values_out + total};
}

// Merges sorted runs, each given as a pair of pointers, into `out` in one pass, and returns the output's end. Of
// equivalent items, those of earlier runs come first.
template <class Runs, class T, class Compare = less>
T* multiway_merge(const budget& limits, Runs runs_first, Runs runs_last, T* out, Compare compare = {}) {
  static_assert(std::is_same_v<T, detail::item_of_runs<Runs>>, "corank: the runs and the output differ in type");
  const detail::call call("multiway_merge", on(nullptr));
  return out + detail::merge_into(call, limits, detail::multiway_merge_step<T>(compare),
                                  detail::checked_runs(call, runs_first, runs_last), out, detail::no_values, compare);
}

// Sorts in place; equivalent items keep their order.
template <class T, class Compare = less>
void stable_sort(const budget& limits, T* first, T* last, Compare compare = {}) {
  const detail::call call("stable_sort", on(nullptr));
  const detail::region items = detail::checked_input<T>(call, "the range", first, last);
  detail::sort_into<T>(call, limits.values(), items, items, compare);
}

// Sorts the keys as stable_sort() does, and moves each key's value with it.
template <class T, class Value, class Compare = less>
void stable_sort_by_key(const budget& limits, T* first, T* last, Value* values, Compare compare = {}) {
  const detail::call call("stable_sort_by_key", on(nullptr));
  const detail::region pairs = detail::checked_keys<T, Value>(call, "the range of keys", first, last, values);
  detail::sort_into<T, Value>(call, limits.values(), pairs, pairs, compare);
}

// Sorts into `out`, and returns the output's end. The input is only read.
template <class T, class Compare = less>
T* stable_sort_copy(const budget& limits, const T* first, const T* last, T* out, Compare compare = {}) {
  const detail::call call("stable_sort_copy", on(nullptr));
  const detail::region in = detail::checked_input(call, "the range", first, last);
  detail::sort_into<T>(call, limits.values(), in,
                       detail::checked_output(call, out, detail::no_values, last - first, {in}), compare);
  return out + (last - first);
}

// How many items of each sorted run the first `rank` items of their stable merge hold.
template <class Runs, class Compare = less>
std::vector<std::int64_t> multiway_co_rank(std::int64_t rank, Runs runs_first, Runs runs_last, Compare compare = {}) {
  const detail::call call("multiway_co_rank", on(nullptr));
  const detail::ordering order = detail::ordering_of<detail::item_of_runs<Runs>>(compare);
  const std::vector<detail::region> runs = detail::checked_runs(call, runs_first, runs_last);
  if (static_cast<std::size_t>(call.checked_count("the rank", rank)) > detail::total_bytes(runs) / order.item_bytes) {
    call.reject("the rank exceeds the number of items");
  }
  detail::team alone;
  return detail::cut_finder(call, order, alone, runs.size()).find(runs, {rank});
}

}  // namespace corank
