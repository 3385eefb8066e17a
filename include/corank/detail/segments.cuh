// Segments of a range, given by ascending offsets: segment k is [offsets[k], offsets[k + 1]).
#pragma once

#include "basics.cuh"

namespace corank::detail {

template <class Offsets>
struct segment_offsets {
  using value_type = count_t;
  using reference = count_t;
  using pointer = void;
  using difference_type = count_t;
  using iterator_category = std::random_access_iterator_tag;

  // Wrong offsets may give wrong results, but no place outside the range.
  __device__ count_t operator[](count_t index) const {
    return clamp(static_cast<count_t>(detail::read(offsets, index)), 0, item_count);
  }

  // How many offsets are at or before an item, given that the answer lies in [low, high].
  __device__ count_t passed_by(count_t item, count_t low, count_t high) const {
    return detail::partition_point(low, high, [&](count_t index) { return (*this)[index] <= item; });
  }

  Offsets offsets;
  count_t count;  // Of offsets, which is one more than there are segments.
  count_t item_count;
};

// Merging the offsets with 0, 1, 2, ... interleaves the segments' boundaries with their items, and equal shares of
// that merge are equal work however ragged the segments are.
struct own_index {
  using result_type = count_t;
  __device__ count_t operator()(count_t index) const { return index; }
};

using item_indices = computed_range<own_index>;

}  // namespace corank::detail
