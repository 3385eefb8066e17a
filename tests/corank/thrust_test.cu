// Thrust's iterators, proxy references, complex numbers and device lambdas work as they do with Thrust.

#include <cuda_fp16.h>
#include <thrust/complex.h>
#include <thrust/device_vector.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/iterator/zip_iterator.h>

#include <corank/corank.cuh>

#include "fixtures.cuh"

using vector = thrust::device_vector<int>;

constexpr int many = 50'000;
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
  std::vector<int> shuffled = sequence<int>(many);
  std::shuffle(shuffled.begin(), shuffled.end(), check::generator);
  vector keys = shuffled;
  vector values = shuffled;
  corank::stable_sort_by_key(now, keys.begin(), keys.end(), values.begin(),
                             [] __device__(int a, int b) { return a < b; });
  CHECK(counts_up(keys) && counts_up(values));

  keys = values = shuffled;
  const auto backwards = thrust::make_zip_iterator(keys.rbegin(), values.rbegin());
  corank::stable_sort(now, backwards, backwards + many, corank::greater{});
  CHECK(counts_up(keys) && counts_up(values));

  keys = shuffled;
  const vector offsets = std::vector<int>{0, many};
  corank::segmented_stable_sort(now, keys.begin(), keys.end(), offsets.begin(), offsets.end());
  CHECK(counts_up(keys));
}

static_assert(corank::detail::is_number_array<vector::iterator, thrust::greater<int>> &&
              corank::detail::is_number_array<thrust::device_ptr<const float>, thrust::less<>> &&
              !corank::detail::is_number_array<vector::reverse_iterator, thrust::less<int>>);

TEST(numbers_behind_thrusts_iterators_and_comparators) {
  std::vector<int> shuffled = sequence<int>(many);
  std::shuffle(shuffled.begin(), shuffled.end(), check::generator);
  vector keys = shuffled, values = shuffled, more = shuffled, found(1);
  corank::stable_sort_by_key(now, keys.begin(), keys.end(), thrust::make_zip_iterator(values.begin(), more.begin()),
                             thrust::less<int>{});
  CHECK(counts_up(keys) && counts_up(values) && counts_up(more));
  corank::argsort(now, keys.begin(), keys.end(), values.rbegin(), thrust::greater<int>{});
  CHECK(counts_up(values));
  corank::top_k(now, keys.begin(), keys.end(), 9, values.begin(), thrust::make_discard_iterator());
  CHECK(values[8] == many - 9);
  corank::unique(now, keys.rbegin(), keys.rend(), values.begin(), corank::discard, corank::discard, corank::discard,
                 found.begin());
  CHECK(counts_up(values) && found[0] == many);
  corank::lower_bound(now, keys.begin(), keys.end(), zero, zero + many, values.begin());
  CHECK(counts_up(values));
}

TEST(merges) {
  const vector keys(zero, zero + many);
  vector merged(2 * many), values(2 * many), three_ways(3 * many);
  corank::merge(now, keys.begin(), keys.end(), zero, zero + many, merged.begin());
  CHECK(counts_up(merged, 2));
  corank::merge_by_key(now, keys.begin(), keys.end(), zero, zero + many, zero, keys.begin(),
                       thrust::make_discard_iterator(), values.begin());
  CHECK(counts_up(values, 2));
  const std::vector runs(3, std::pair{keys.begin(), keys.end()});
  corank::multiway_merge(now, runs.begin(), runs.end(), three_ways.begin());
  CHECK(counts_up(three_ways, 3));
}

TEST(sets_scans_and_reductions) {
  vector items(many), bounds(many), result(1);
  corank::inclusive_scan(now, zero, zero + many, items.begin(), corank::maximum{});
  CHECK(counts_up(items));
  corank::sorted_lower_bound(now, items.begin(), items.end(), zero, zero + many, bounds.begin());
  CHECK(counts_up(bounds));
  corank::reduce(now, items.begin(), items.begin() + 100, result.begin());
  CHECK(result[0] == 4'950);
  corank::set_difference(now, items.begin(), items.end(), zero, zero + 10, bounds.begin(), result.begin());
  CHECK(result[0] == many - 10 && bounds[0] == 10);
}

TEST(a_lambda_that_commutes) {
  const device_array<int> items(sequence<int>(many)), offsets(std::vector<int>{0, 999, many}), greatest(2);
  corank::segmented_reduce(now, items.begin(), items.end(), offsets.begin(), offsets.end(), greatest.begin(), 0,
                           corank::commutative{[] __host__ __device__(int a, int b) { return a < b ? b : a; }});
  check::equal(greatest.read(), {998, many - 1});
}

// Row r has r entries of 2, all in the column of x that holds 3.
template <class Column, class Value, class Y>
void check_triangle() {
  constexpr int rows = 300;
  std::vector<int64_t> offsets{0};
  std::vector<Y> expected;
  for (int row = 0; row < rows; ++row) {
    offsets.push_back(offsets.back() + row);
    expected.emplace_back(6 * row);
  }
  const device_array<int64_t> row_offsets(offsets);
  const device_array<Column> columns(std::vector<Column>(offsets.back(), 1));
  const device_array<Value> values(std::vector<Value>(offsets.back(), Value(2))), x(std::vector<Value>{7, 3});
  const device_array<Y> y(rows);
  corank::spmv(now, rows, offsets.back(), row_offsets.begin(), columns.begin(), values.begin(), x.begin(), y.begin());
  check::equal(y.read(), expected);
}

TEST(sparse_matrices_of_halves_and_of_complex_numbers) {
  check_triangle<std::uint16_t, __half, float>();
  check_triangle<int64_t, thrust::complex<double>, thrust::complex<double>>();
}

int main(int argc, char** argv) { return check::run(argc, argv); }
