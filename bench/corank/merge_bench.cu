// merge and merge_by_key beside cub::DeviceMerge.

#include <corank/merge.cuh>
#include <cub/device/device_merge.cuh>

#include "harness.cuh"

namespace bench {

template <class Key>
void merge_rows(int64_t count, overlap kind) {
  const std::string keys_name = "merge " + type_name<Key> + suffix(kind);
  const std::string pairs_name = "merge_by_key " + type_name<Key> + "+u32" + suffix(kind);
  if (!wanted(keys_name) && !wanted(pairs_name)) return;
  const array<Key> keys(count), out(count);
  const array<uint32_t> values(count), values_out(count);
  const int a_count = static_cast<int>(fill_two_sorted(keys, kind));
  const int b_count = static_cast<int>(count - a_count);
  fill_random(values.begin(), count, 3);
  Key* const a = keys.begin();
  Key* const b = a + a_count;

  measure(
      {keys_name,
       "cub::DeviceMerge",
       count,
       2.0 * count * sizeof(Key),
       {out},
       [&] { corank::merge(where(), a, b, b, keys.end(), out.begin(), opaque_less{}); },
       [&] {
         bytes space = scratch();
         check(cub::DeviceMerge::MergeKeys(space.data, space.size, a, a_count, b, b_count, out.begin(), opaque_less{}));
       }});
  measure({pairs_name,
           "cub::DeviceMerge",
           count,
           2.0 * count * (sizeof(Key) + sizeof(uint32_t)),
           {out, values_out},
           [&] {
             corank::merge_by_key(where(), a, b, b, keys.end(), values.begin(), values.begin() + a_count, out.begin(),
                                  values_out.begin(), opaque_less{});
           },
           [&] {
             bytes space = scratch();
             check(cub::DeviceMerge::MergePairs(space.data, space.size, a, values.begin(), a_count, b,
                                                values.begin() + a_count, b_count, out.begin(), values_out.begin(),
                                                opaque_less{}));
           }});
}

void rows(int64_t count) {
  merge_rows<uint32_t>(count, overlap::random);
  merge_rows<uint64_t>(count, overlap::random);
  for (const overlap kind : awkward_overlaps) merge_rows<uint32_t>(count, kind);
}

}  // namespace bench

int main(int argc, char** argv) { return bench::run(argc, argv, bench::rows); }
