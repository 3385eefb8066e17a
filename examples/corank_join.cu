// An inner join of two sorted columns. One key may match thousands of rows and the next none, yet every block writes
// the same number of pairs.
//
//     nvcc examples/corank_join.cu -o join && ./join

#include <algorithm>
#include <random>

#include "../include/corank/corank.cuh"
#include "corank_example.cuh"

struct match {
  int left_row;
  int right_row;

  bool operator==(const match& other) const { return left_row == other.left_row && right_row == other.right_row; }
};

__global__ void subtract(int* counts, const int* lower, int rows) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < rows) counts[row] -= lower[row];
}

struct write_match {
  __device__ void operator()(std::int64_t index, std::int64_t left_row, std::int64_t rank) const {
    matches[index] = {static_cast<int>(left_row), static_cast<int>(lower[left_row] + rank)};
  }

  const int* lower;
  match* matches;
};

std::vector<match> join_on_device(const std::vector<int>& left_keys, const std::vector<int>& right_keys) {
  const int rows = static_cast<int>(left_keys.size());
  const device_array<int> left(left_keys), right(right_keys);
  const device_array<int> lower{std::vector<int>(rows)}, offsets{std::vector<int>(rows + 1)};
  const corank::execution where = corank::on(nullptr);

  // Each left row matches the right rows between its two bounds; a scan of those counts places its matches.
  corank::sorted_lower_bound(where, right.begin(), right.end(), left.begin(), left.end(), lower.begin());
  corank::sorted_upper_bound(where, right.begin(), right.end(), left.begin(), left.end(), offsets.begin());
  subtract<<<rows / 256 + 1, 256>>>(offsets.begin(), lower.begin(), rows);
  corank::exclusive_scan(where, offsets.begin(), offsets.end(), offsets.begin());

  const int count = offsets.at(rows);
  const device_array<match> matches{std::vector<match>(count)};
  corank::for_each_in_segments(where, offsets.begin(), offsets.end(), count,
                               write_match{lower.begin(), matches.begin()});
  return matches.to_host();
}

std::vector<match> join_on_host(const std::vector<int>& left, const std::vector<int>& right) {
  std::vector<match> matches;
  for (int row = 0; row < static_cast<int>(left.size()); ++row) {
    const auto [first, last] = std::equal_range(right.begin(), right.end(), left[row]);
    for (auto other = first; other != last; ++other) matches.push_back({row, static_cast<int>(other - right.begin())});
  }
  return matches;
}

// Small keys are far more common than large ones.
std::vector<int> skewed_keys(int count, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<int> keys(count);
  for (int& key : keys) {
    const unsigned limit = 64u << random() % 12;
    key = static_cast<int>(random() % limit);
  }
  std::sort(keys.begin(), keys.end());
  return keys;
}

int main() {
  return run_example([] {
    const std::vector<int> left = skewed_keys(5'000, 1);
    const std::vector<int> right = skewed_keys(30'000, 2);
    const std::vector<match> matches = join_on_device(left, right);
    std::printf("Joining %zu with %zu rows gives %zu matches: ", left.size(), right.size(), matches.size());
    return matches == join_on_host(left, right);
  });
}
