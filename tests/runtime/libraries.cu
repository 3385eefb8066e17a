// Thrust and CUB, against the standard library. Their kernels wait for each other's blocks.
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/sort.h>
#include <thrust/transform.h>

#include <algorithm>
#include <cub/device/device_scan.cuh>
#include <numeric>
#include <random>

#include "check.cuh"

namespace {

struct IsOdd {
  __host__ __device__ bool operator()(int x) const { return x % 2 != 0; }
};

std::vector<int> random_numbers() {
  std::mt19937 random(1);
  std::vector<int> numbers(50'021);
  for (int& number : numbers) number = int(random() % 20'000) - 10'000;
  return numbers;
}

std::vector<int> on_host(const thrust::device_vector<int>& numbers) {
  std::vector<int> copy(numbers.size());
  thrust::copy(numbers.begin(), numbers.end(), copy.begin());
  return copy;
}

}  // namespace

CASE(thrust_transforms_selects_sorts_and_reduces) {
  const std::vector<int> numbers = random_numbers();
  thrust::device_vector<int> all(numbers), odd(numbers.size());
  thrust::transform(all.begin(), all.end(), all.begin(), cuda::std::negate<int>());
  odd.erase(thrust::copy_if(all.begin(), all.end(), odd.begin(), IsOdd()), odd.end());
  thrust::sort(odd.begin(), odd.end());

  std::vector<int> expected;
  for (const int number : numbers) {
    if (IsOdd()(number)) expected.push_back(-number);
  }
  std::sort(expected.begin(), expected.end());
  CHECK(on_host(odd) == expected);
  CHECK_EQUAL(thrust::reduce(odd.begin(), odd.end()), std::reduce(expected.begin(), expected.end()));
}

CASE(cub_scans) {
  std::vector<int> expected = random_numbers();
  thrust::device_vector<int> numbers(expected);
  size_t bytes = 0;
  OK(cub::DeviceScan::InclusiveSum(nullptr, bytes, numbers.data().get(), int(numbers.size())));
  OK(cub::DeviceScan::InclusiveSum(device_array<char>(bytes), bytes, numbers.data().get(), int(numbers.size())));
  std::partial_sum(expected.begin(), expected.end(), expected.begin());
  CHECK(on_host(numbers) == expected);
}
