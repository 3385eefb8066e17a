// The scan and the reductions beside CUB's.

#include <corank/reduce.cuh>
#include <corank/scan.cuh>
#include <corank/segmented_reduce.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>

#include "harness.cuh"

namespace bench {

template <class T>
void whole_range_rows(int64_t count) {
  const array<T> in(count), out(count);
  const int items = static_cast<int>(count);
  fill_random(in.begin(), count, 1);
  measure({"exclusive_scan " + type_name<T>,
           "cub::DeviceScan",
           count,
           2.0 * count * sizeof(T),
           {out},
           [&] { corank::exclusive_scan(where(), in.begin(), in.end(), out.begin()); },
           [&] {
             bytes space = scratch();
             check(cub::DeviceScan::ExclusiveSum(space.data, space.size, in.begin(), out.begin(), items));
           }});
  measure({"reduce " + type_name<T>,
           "cub::DeviceReduce",
           count,
           1.0 * count * sizeof(T),
           {out.first(1)},
           [&] { corank::reduce(where(), in.begin(), in.end(), out.begin()); },
           [&] {
             bytes space = scratch();
             check(cub::DeviceReduce::Sum(space.data, space.size, in.begin(), out.begin(), items));
           }});
}

// Segments of `length` items, or of power-law lengths if that is 0. A lopsided input has half its items in the first.
template <class T>
void segmented_row(int64_t count, int length, bool lopsided = false) {
  const std::string lengths = length == 0 ? " (power law)" : " (" + std::to_string(length) + " each)";
  const std::string name = "segmented_reduce " + type_name<T> + lengths + (lopsided ? " (lopsided)" : "");
  if (!wanted(name)) return;
  std::vector<int> cuts = length == 0 ? power_law_offsets(count) : regular_offsets(count, length);
  if (lopsided) cuts.erase(cuts.begin() + 1, cuts.begin() + cuts.size() / 2);
  const array<int> offsets(cuts);
  const int segments = static_cast<int>(offsets.size() - 1);
  const array<T> in(count), out(segments);
  fill_random(in.begin(), count, 1);
  measure(
      {name,
       "cub::DeviceSegmentedReduce",
       count,
       (1.0 * count + segments) * sizeof(T) + 4.0 * segments,
       {out},
       [&] { corank::segmented_reduce(where(), in.begin(), in.end(), offsets.begin(), offsets.end(), out.begin()); },
       [&] {
         bytes space = scratch();
         check(cub::DeviceSegmentedReduce::Sum(space.data, space.size, in.begin(), out.begin(), segments,
                                               offsets.begin(), offsets.begin() + 1));
       }});
}

void rows(int64_t count) {
  whole_range_rows<uint32_t>(count);
  whole_range_rows<uint64_t>(count);
  segmented_row<uint32_t>(count, 0);
  segmented_row<uint64_t>(count, 0);
  for (const int length : {32, 1'000, 10'000}) segmented_row<uint32_t>(count, length);
  segmented_row<uint64_t>(count, 10'000);
  segmented_row<uint32_t>(count, 10'000, true);
}

}  // namespace bench

int main(int argc, char** argv) { return bench::run(argc, argv, bench::rows); }
