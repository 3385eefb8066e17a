// A segmented sort beside CUB's, which takes no comparator and sorts out of place.
#pragma once

#include <corank/segmented_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

#include "harness.cuh"

namespace bench {

// Segments of `length` items, or of power-law lengths if that is 0.
template <class Key, class Compare, class Fill>
void measure_segments(const std::string& job, const std::string& suffix, int64_t count, int length, Compare compare,
                      Fill fill) {
  const std::string lengths = length == 0 ? " (power law)" : " (" + std::to_string(length) + " each)";
  const std::string name = job + " " + type_name<Key> + lengths + suffix;
  if (!wanted(name)) return;
  const array<Key> input(count), keys(count);
  const array<int> offsets(length == 0 ? power_law_offsets(count) : regular_offsets(count, length));
  fill(input);
  measure({name,
           "cub::DeviceSegmentedSort",
           count,
           2.0 * count * sizeof(Key),
           {keys},
           [&] {
             corank::segmented_stable_sort(where(), keys.begin(), keys.end(), offsets.begin(), offsets.end(), compare);
           },
           [&] {
             bytes space = scratch();
             check(cub::DeviceSegmentedSort::StableSortKeys(space.data, space.size, input.begin(), keys.begin(), count,
                                                            offsets.size() - 1, offsets.begin(), offsets.begin() + 1));
           },
           [&] { copy(input, keys); }});
}

}  // namespace bench
