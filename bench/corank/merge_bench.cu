// The merges beside cub::DeviceMerge.

#include <corank/merge.cuh>
#include <corank/multiway_merge.cuh>
#include <corank/segmented_merge.cuh>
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

// The peer is a tree of two-way merges.
template <class Key>
void multiway_row(int64_t count, int ways, overlap kind = overlap::random) {
  const std::string name = "multiway_merge " + type_name<Key> + " (" + std::to_string(ways) + " runs)" + suffix(kind);
  if (!wanted(name)) return;
  const array<Key> keys(count), between(count), out(count);
  const int run_length = static_cast<int>(count / ways);
  std::vector<std::pair<Key*, Key*>> runs;
  for (Key* first = keys.begin(); first < keys.end(); first += run_length) {
    if (kind == overlap::random) fill_sorted(first, run_length, runs.size());
    runs.emplace_back(first, first + run_length);
  }
  if (kind != overlap::random) fill_two_sorted(keys, kind);
  const auto merge_as_tree = [&] {
    Key* from = keys.begin();
    Key* to = corank::detail::ceil_log2(ways) % 2 == 1 ? out.begin() : between.begin();
    for (int length = run_length; length < count; length *= 2) {
      for (int64_t first = 0; first < count; first += 2 * length) {
        bytes space = scratch();
        check(cub::DeviceMerge::MergeKeys(space.data, space.size, from + first, length, from + first + length, length,
                                          to + first, opaque_less{}));
      }
      from = std::exchange(to, to == out.begin() ? between.begin() : out.begin());
    }
  };
  measure({name,
           "tree of cub::DeviceMerge",
           count,
           2.0 * count * sizeof(Key),
           {out},
           [&] { corank::multiway_merge(where(), runs.begin(), runs.end(), out.begin(), opaque_less{}); },
           merge_as_tree});
}

// CUB has no segmented merge. Here the keys ascend across segments too, so that its plain merge gives the same result.
void segmented_row(int64_t count) {
  const std::string name = "segmented_merge u32 (power law)";
  if (!wanted(name)) return;
  const int half = static_cast<int>(count / 2);
  const array<uint32_t> keys(count), out(count);
  const array<int> offsets(power_law_offsets(half));
  uint32_t* const a = keys.begin();
  uint32_t* const b = a + half;
  fill_sorted(a, half, 1);
  fill_sorted(b, half, 1);
  measure({name,
           "cub::DeviceMerge without segments",
           count,
           8.0 * count + 8.0 * offsets.size(),
           {out},
           [&] {
             corank::segmented_merge(where(), a, b, offsets.begin(), offsets.end(), b, keys.end(), offsets.begin(),
                                     out.begin(), opaque_less{});
           },
           [&] {
             bytes space = scratch();
             check(cub::DeviceMerge::MergeKeys(space.data, space.size, a, half, b, half, out.begin(), opaque_less{}));
           }});
}

void rows(int64_t count) {
  merge_rows<uint32_t>(count, overlap::random);
  merge_rows<uint64_t>(count, overlap::random);
  multiway_row<uint32_t>(count, 16);
  multiway_row<uint64_t>(count, 16);
  multiway_row<uint32_t>(count, 4);
  multiway_row<uint32_t>(count, 64);
  for (const overlap kind : {overlap::equal, overlap::reversed}) multiway_row<uint32_t>(count, 16, kind);
  segmented_row(count);
  for (const overlap kind : awkward_overlaps) merge_rows<uint32_t>(count, kind);
}

}  // namespace bench

int main(int argc, char** argv) { return bench::run(argc, argv, bench::rows); }
