// NVIDIA's own algorithms, which are correct and use every trick.
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

#include <vector>

namespace {

struct IsOdd {
  __device__ bool operator()(int value) const { return value % 2 != 0; }
};

struct SameTen {
  __device__ bool operator()(int a, int b) const { return a / 10 == b / 10; }
};

// Too large to share a word with a tile's status, and combined with a branch.
struct Ratio {
  double above, below, count;

  __device__ Ratio operator+(const Ratio& next) const {
    return {next.above > 1 ? sqrt(above / next.above) : above, below, count + next.count};
  }
};

struct ByLastDigit {
  __device__ bool operator()(int a, int b) const { return a % 10 < b % 10; }
};

// Thrust's algorithms are CUB's: radix sort, merge sort, scan, reduce and select.
bool works_with(int count) {
  std::vector<int> numbers(count);
  for (int index = 0; index < count; ++index) numbers[index] = int(index * 7919LL % count);
  thrust::device_vector<int> values = numbers, out(count);
  thrust::sort(values.begin(), values.end());
  const bool is_sorted = values[count / 2] == count / 2;
  const bool has_sum = thrust::reduce(values.begin(), values.end()) == count * (count - 1) / 2;
  thrust::inclusive_scan(values.begin(), values.end(), out.begin());
  const bool is_scanned = out.back() == count * (count - 1) / 2;
  const bool is_selected =
      thrust::copy_if(values.begin(), values.end(), out.begin(), IsOdd{}) - out.begin() == count / 2;
  thrust::device_vector<Ratio> ratios(count, Ratio{2, 2, 1});
  thrust::inclusive_scan(ratios.begin(), ratios.end(), ratios.begin());
  out = values;
  const bool is_unique = thrust::unique(out.begin(), out.end(), SameTen{}) - out.begin() == count / 10 + 1;
  thrust::stable_sort(values.begin(), values.end(), ByLastDigit{});
  return is_sorted && has_sum && is_scanned && is_selected && is_unique && Ratio(ratios.back()).count == count &&
         values[1] == 10;
}

}  // namespace

int main() { return works_with(101) && works_with(40'001) ? 0 : 3; }
