// The sorts beside CUB's merge sort and segmented sort.

#include <thrust/execution_policy.h>
#include <thrust/reverse.h>

#include <corank/sort.cuh>
#include <cub/device/device_merge_sort.cuh>

#include "segments.cuh"

namespace bench {

enum class order { random, sorted, reversed, equal };
constexpr order awkward_orders[] = {order::sorted, order::reversed, order::equal};

std::string suffix(order kind) {
  const char* const names[] = {"", " (sorted)", " (reversed)", " (all equal)"};
  return names[static_cast<int>(kind)];
}

template <class Key>
void fill(const array<Key>& keys, order kind) {
  if (kind == order::random) return fill_random(keys.begin(), keys.size(), 1);
  if (kind == order::equal) return fill_random(keys.begin(), keys.size(), 1, 0);
  fill_sorted(keys.begin(), keys.size(), 1);
  if (kind == order::reversed) thrust::reverse(thrust::device, keys.begin(), keys.end());
}

template <class Key>
void sort_rows(int64_t count, order kind) {
  const std::string keys_name = "stable_sort " + type_name<Key> + suffix(kind);
  const std::string pairs_name = "stable_sort_by_key " + type_name<Key> + "+u32" + suffix(kind);
  if (!wanted(keys_name) && !wanted(pairs_name)) return;
  const array<Key> input(count), keys(count);
  const array<uint32_t> values(count);
  fill(input, kind);
  measure({keys_name,
           "cub::DeviceMergeSort",
           count,
           2.0 * count * sizeof(Key),
           {keys},
           [&] { corank::stable_sort(where(), keys.begin(), keys.end(), opaque_less{}); },
           [&] {
             bytes space = scratch();
             check(cub::DeviceMergeSort::StableSortKeys(space.data, space.size, keys.begin(), static_cast<int>(count),
                                                        opaque_less{}));
           },
           [&] { copy(input, keys); }});
  measure({pairs_name,
           "cub::DeviceMergeSort",
           count,
           2.0 * count * (sizeof(Key) + sizeof(uint32_t)),
           {keys, values},
           [&] { corank::stable_sort_by_key(where(), keys.begin(), keys.end(), values.begin(), opaque_less{}); },
           [&] {
             bytes space = scratch();
             check(cub::DeviceMergeSort::StableSortPairs(space.data, space.size, keys.begin(), values.begin(),
                                                         static_cast<int>(count), opaque_less{}));
           },
           [&] {
             copy(input, keys);
             fill_random(values.begin(), count, 2);
           }});
}

template <class Key>
void segmented_row(int64_t count, int length, order kind = order::random) {
  measure_segments<Key>("segmented_stable_sort", suffix(kind), count, length, opaque_less{},
                        [&](const array<Key>& keys) { fill(keys, kind); });
}

void rows(int64_t count) {
  sort_rows<uint32_t>(count, order::random);
  sort_rows<uint64_t>(count, order::random);
  segmented_row<uint32_t>(count, 0);
  segmented_row<uint64_t>(count, 0);
  for (const int length : {4, 16, 32, 1'000}) segmented_row<uint32_t>(count, length);
  for (const order kind : awkward_orders) sort_rows<uint32_t>(count, kind);
  for (const order kind : awkward_orders) segmented_row<uint32_t>(count, 0, kind);
}

}  // namespace bench

int main(int argc, char** argv) { return bench::run(argc, argv, bench::rows); }
