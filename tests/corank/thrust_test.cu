// Thrust's iterators, proxy references and device lambdas work as they do with Thrust.

#include <thrust/device_vector.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/iterator/zip_iterator.h>

#include <corank/corank.cuh>

#include "fixtures.cuh"

using vector = thrust::device_vector<int>;

constexpr int count = 50'000;
const thrust::counting_iterator<int> zero(0);

// Whether item i is i / repeats throughout.
bool counts_up(const vector& items, int repeats = 1) {
  std::vector<int> host(items.size());
  thrust::copy(items.begin(), items.end(), host.begin());
  for (std::size_t i = 0; i < host.size(); ++i) {
    if (host[i] != static_cast<int>(i) / repeats) return false;
  }
  return true;
}

TEST(sorts) {
  std::vector<int> shuffled = sequence<int>(count);
  std::shuffle(shuffled.begin(), shuffled.end(), check::generator);
  vector keys = shuffled;
  vector values = shuffled;
  corank::stable_sort_by_key(now, keys.begin(), keys.end(), values.begin(),
                             [] __device__(int a, int b) { return a < b; });
  CHECK(counts_up(keys) && counts_up(values));

  keys = values = shuffled;
  const auto backwards = thrust::make_zip_iterator(keys.rbegin(), values.rbegin());
  corank::stable_sort(now, backwards, backwards + count, corank::greater{});
  CHECK(counts_up(keys) && counts_up(values));

  keys = shuffled;
  const vector offsets = std::vector<int>{0, count};
  corank::segmented_stable_sort(now, keys.begin(), keys.end(), offsets.begin(), offsets.end());
  CHECK(counts_up(keys));
}

TEST(merges) {
  const vector keys(zero, zero + count);
  vector merged(2 * count), values(2 * count), three_ways(3 * count);
  corank::merge(now, keys.begin(), keys.end(), zero, zero + count, merged.begin());
  CHECK(counts_up(merged, 2));
  corank::merge_by_key(now, keys.begin(), keys.end(), zero, zero + count, zero, keys.begin(),
                       thrust::make_discard_iterator(), values.begin());
  CHECK(counts_up(values, 2));
  const std::vector runs(3, std::pair{keys.begin(), keys.end()});
  corank::multiway_merge(now, runs.begin(), runs.end(), three_ways.begin());
  CHECK(counts_up(three_ways, 3));
}

TEST(sets_scans_and_reductions) {
  vector items(count), bounds(count), result(1);
  corank::inclusive_scan(now, zero, zero + count, items.begin(), corank::maximum{});
  CHECK(counts_up(items));
  corank::sorted_lower_bound(now, items.begin(), items.end(), zero, zero + count, bounds.begin());
  CHECK(counts_up(bounds));
  corank::reduce(now, items.begin(), items.begin() + 100, result.begin());
  CHECK(result[0] == 4'950);
  corank::set_difference(now, items.begin(), items.end(), zero, zero + 10, bounds.begin(), result.begin());
  CHECK(result[0] == count - 10 && bounds[0] == 10);
}

int main(int argc, char** argv) { return check::run(argc, argv); }
