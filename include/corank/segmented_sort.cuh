// The stable sort of every segment of a range.
#pragma once

#include "detail/by_key.cuh"
#include "detail/call.cuh"
#include "detail/numbers/in_place.cuh"
#include "detail/segmented_merge_sort.cuh"
#include "execution.cuh"
#include "functional.cuh"

namespace corank {
namespace detail {

// The number sort spends a block on each segment, which pays if they are long on average, or few enough to run at once.
// Returns whether it took the call.
template <class Keys, class Values, class Offsets, class Compare>
bool sort_segments_of_numbers(call& call, Keys keys, Values values, const segment_offsets<Offsets>& offsets,
                              Compare compare) {
  if constexpr (is_number_array<Keys, Compare> && sizeof(value_t<Keys>) > 2) {
    constexpr count_t least_average = 2048;
    constexpr count_t most_at_once = 1024;
    const count_t segments = offsets.count - 1;
    if (segments <= max(offsets.item_count / least_average, most_at_once)) {
      detail::sort_numbers(call, keys, offsets.item_count, values, offsets, compare);
      return true;
    }
  }
  return false;
}

}  // namespace detail

// Sorts each segment [first + offsets[k], first + offsets[k + 1]) in place; equivalent items keep their order. Items
// in no segment stay as they are.
template <class It, class Offsets, class Compare = less>
void segmented_stable_sort(const execution& where, It first, It last, Offsets offsets_first, Offsets offsets_last,
                           Compare compare = {}) {
  detail::call call("segmented_stable_sort", where);
  const auto count = call.checked_length("the range", first, last);
  const detail::segment_offsets<Offsets> offsets{offsets_first, call.checked_segments(offsets_first, offsets_last) + 1,
                                                 count};
  if (detail::sort_segments_of_numbers(call, first, detail::no_values, offsets, compare)) return;
  const detail::segmented_sorter<detail::value_t<It>> sorter(call, count);
  if (call.begin()) sorter.run(call, first, detail::on_device<detail::value_t<It>>(compare), offsets);
}

// Sorts the keys as segmented_stable_sort() does, and moves each key's value with it.
template <class Keys, class Values, class Offsets, class Compare = less>
void segmented_stable_sort_by_key(const execution& where, Keys first, Keys last, Values values, Offsets offsets_first,
                                  Offsets offsets_last, Compare compare = {}) {
  detail::call call("segmented_stable_sort_by_key", where);
  const auto count = detail::checked_pairs(call, first, last, values);
  const detail::segment_offsets<Offsets> offsets{offsets_first, call.checked_segments(offsets_first, offsets_last) + 1,
                                                 count};
  if (detail::sort_segments_of_numbers(call, first, values, offsets, compare)) return;
  detail::sort_by_key<detail::segmented_sorter>(call, first, count, values,
                                                detail::on_device<detail::value_t<Keys>>(compare), offsets);
}

}  // namespace corank
