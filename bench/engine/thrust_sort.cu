// Sorts as many keys as its argument says with Thrust, and prints the milliseconds from the upload to the download,
// the start of the runtime included. With a second argument it uses std::sort.
#include <thrust/device_vector.h>
#include <thrust/sort.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

int main(int count, char** arguments) {
  if (count < 2) return 2;
  std::vector<unsigned> keys(std::stoul(arguments[1]));
  std::generate(keys.begin(), keys.end(), std::mt19937{});
  const auto start = std::chrono::steady_clock::now();
  if (count > 2) {
    std::sort(keys.begin(), keys.end());
  } else {
    thrust::device_vector<unsigned> on_device(keys.begin(), keys.end());
    thrust::sort(on_device.begin(), on_device.end());
    thrust::copy(on_device.begin(), on_device.end(), keys.begin());
  }
  std::printf("%f\n", std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  return std::is_sorted(keys.begin(), keys.end()) ? 0 : 1;
}
