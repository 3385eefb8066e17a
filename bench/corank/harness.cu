// The benchmarks' data, checks and clock.

#include "harness.cuh"

#include <cuda_profiler_api.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <random>
#include <regex>
#include <sstream>
#include <stdexcept>
#include <thread>

#include <cub/device/device_radix_sort.cuh>

namespace bench {
namespace {

constexpr int threads = 256;
constexpr int turns = 5;
constexpr int least_runs_a_turn = 2;
constexpr int most_runs_a_turn = 67;
constexpr float milliseconds_a_turn = 3;
constexpr int largest_size = 28;
constexpr std::size_t scratch_bytes_per_item = 40;

std::regex filter("");
bool profiling = false;
bytes scratch_memory;

unsigned blocks_for(int64_t count) { return static_cast<unsigned>(count / threads + 1); }

__device__ uint64_t split_mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

template <class T>
__global__ void randomize(T* items, int64_t count, uint64_t seed, uint64_t mask) {
  const int64_t i = int64_t{blockIdx.x} * threads + threadIdx.x;
  if (i < count) items[i] = static_cast<T>(split_mix(((seed << 40) + i + 1) * 0x9e3779b97f4a7c15) & mask);
}

__global__ void find_difference(const uint32_t* a, const uint32_t* b, int64_t count, int* found) {
  const int64_t i = int64_t{blockIdx.x} * threads + threadIdx.x;
  if (i < count && a[i] != b[i]) atomicOr(found, 1);
}

bool equal(bytes a, const array<uint32_t>& b) {
  const array<int> found(std::vector<int>{0});
  find_difference<<<blocks_for(b.size()), threads>>>(static_cast<uint32_t*>(a.data), b.begin(), b.size(),
                                                     found.begin());
  int different = 0;
  check(cudaMemcpy(&different, found.begin(), sizeof different, cudaMemcpyDeviceToHost));
  return different == 0;
}

// Each side starts from a different filling, so that what neither writes counts as a difference.
void require_equal_results(const job& job) {
  const auto run_over = [&](int filling, const std::function<void()>& side) {
    for (const bytes& output : job.outputs) check(cudaMemset(output.data, filling, output.size));
    if (job.reset) job.reset();
    side();
  };
  run_over(0x5a, job.peer);
  std::vector<array<uint32_t>> expected;
  for (const bytes& output : job.outputs) {
    expected.emplace_back(static_cast<int64_t>(output.size / sizeof(uint32_t)));
    check(cudaMemcpy(expected.back().begin(), output.data, bytes(expected.back()).size, cudaMemcpyDeviceToDevice));
  }
  run_over(0xa5, job.ours);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (!equal(job.outputs[i], expected[i])) throw std::runtime_error(job.name + ": differs from " + job.peer_name);
  }
}

// One run to warm up, and then some that are timed.
void take_turn(const std::function<void()>& action, const std::function<void()>& reset, std::vector<float>& times) {
  cudaEvent_t start = nullptr;
  cudaEvent_t stop = nullptr;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&stop));
  float total = 0;
  for (int run = -1; run < (total < milliseconds_a_turn ? most_runs_a_turn : least_runs_a_turn); ++run) {
    if (reset) {
      reset();
      check(cudaDeviceSynchronize());
    }
    check(cudaEventRecord(start));
    action();
    check(cudaEventRecord(stop));
    check(cudaEventSynchronize(stop));
    if (run < 0) continue;
    check(cudaEventElapsedTime(&times.emplace_back(), start, stop));
    total += times.back();
  }
  check(cudaEventDestroy(start));
  check(cudaEventDestroy(stop));
}

float median(std::vector<float> times) {
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

void show_to_profiler(const job& job) {
  if (job.reset) job.reset();
  check(cudaDeviceSynchronize());
  check(cudaProfilerStart());
  job.ours();
  check(cudaDeviceSynchronize());
  check(cudaProfilerStop());
}

std::vector<int> parse_sizes(const std::string& text) {
  std::vector<int> sizes;
  std::istringstream list(text);
  for (std::string word; std::getline(list, word, ',');) {
    const bool is_number =
        !word.empty() && word.size() < 10 && word.find_first_not_of("0123456789") == std::string::npos;
    const int number = is_number ? std::stoi(word) : 0;
    sizes.push_back(number <= largest_size ? 1 << number : number);
    if (sizes.back() < 1 << 12 || sizes.back() > 1 << largest_size) {
      throw std::invalid_argument("'" + word + "' is not a size from 2^12 to 2^" + std::to_string(largest_size));
    }
  }
  if (sizes.empty()) throw std::invalid_argument("--sizes needs a list, such as 28,24,20");
  return sizes;
}

}  // namespace

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

template <class T>
void fill_random(T* first, int64_t count, uint64_t seed, uint64_t mask) {
  randomize<<<blocks_for(count), threads>>>(first, count, seed, mask);
}

template <class T>
void fill_sorted(T* first, int64_t count, uint64_t seed, uint64_t mask) {
  const array<T> unsorted(count);
  fill_random(unsorted.begin(), count, seed, mask);
  bytes space = scratch();
  check(cub::DeviceRadixSort::SortKeys(space.data, space.size, unsorted.begin(), first, static_cast<int>(count)));
}

std::string suffix(overlap kind) {
  switch (kind) {
    case overlap::random: return "";
    case overlap::equal: return " (all equal)";
    case overlap::disjoint: return " (disjoint)";
    case overlap::reversed: return " (disjoint; reversed)";
    case overlap::short_first: return " (1 to 1023)";
    case overlap::short_second: return " (1023 to 1)";
  }
  throw std::invalid_argument("no such overlap");
}

template <class T>
int64_t fill_two_sorted(const array<T>& items, overlap kind, uint64_t mask) {
  const int64_t count = items.size();
  int64_t a_count = count / 2;
  if (kind == overlap::short_first) a_count = count / 1024;
  if (kind == overlap::short_second) a_count = count - count / 1024;
  if (kind == overlap::disjoint || kind == overlap::reversed) {
    fill_sorted(items.begin(), count, 1, mask);
    if (kind == overlap::reversed) {
      const array<T> low(a_count);
      const std::size_t size = a_count * sizeof(T);
      check(cudaMemcpy(low.begin(), items.begin(), size, cudaMemcpyDeviceToDevice));
      check(cudaMemcpy(items.begin(), items.begin() + a_count, size, cudaMemcpyDeviceToDevice));
      check(cudaMemcpy(items.begin() + a_count, low.begin(), size, cudaMemcpyDeviceToDevice));
    }
  } else {
    if (kind == overlap::equal) mask = 0;
    fill_sorted(items.begin(), a_count, 1, mask);
    fill_sorted(items.begin() + a_count, count - a_count, 2, mask);
  }
  return a_count;
}

template void fill_random(uint32_t*, int64_t, uint64_t, uint64_t);
template void fill_random(uint64_t*, int64_t, uint64_t, uint64_t);
template void fill_random(float*, int64_t, uint64_t, uint64_t);
template void fill_random(double*, int64_t, uint64_t, uint64_t);
template void fill_sorted(uint32_t*, int64_t, uint64_t, uint64_t);
template void fill_sorted(uint64_t*, int64_t, uint64_t, uint64_t);
template int64_t fill_two_sorted(const array<uint32_t>&, overlap, uint64_t);
template int64_t fill_two_sorted(const array<uint64_t>&, overlap, uint64_t);

std::vector<int> power_law_offsets(int64_t count) {
  std::mt19937 random;
  std::vector<int> offsets{0};
  while (offsets.back() < count) {
    const double uniform = (static_cast<double>(random()) + 1) / 0x1p32;
    const auto length = static_cast<int64_t>(std::min(65536.0, 4 / uniform));
    offsets.push_back(static_cast<int>(std::min(count, offsets.back() + length)));
  }
  return offsets;
}

std::vector<int> regular_offsets(int64_t count, int length) {
  std::vector<int> offsets;
  for (int offset = 0; offset < count; offset += length) offsets.push_back(offset);
  offsets.push_back(static_cast<int>(count));
  return offsets;
}

bytes scratch() { return scratch_memory; }

corank::execution where() { return corank::on(nullptr).with_scratch(scratch_memory.data, scratch_memory.size); }

char* scratch_allocator::allocate(std::ptrdiff_t size) {
  char* const memory = static_cast<char*>(scratch_memory.data) + used;
  used += (size + 255) / 256 * 256;
  if (used > scratch_memory.size) throw std::bad_alloc();
  return memory;
}

bool wanted(const std::string& name) { return std::regex_search(name, filter); }

void measure(const job& job) {
  if (!wanted(job.name)) return;
  if (profiling) return show_to_profiler(job);
  require_equal_results(job);
  // The driver wipes freed memory in the background, which would slow whatever is timed first.
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
  char* const from = static_cast<char*>(scratch_memory.data);
  const auto copy_bytes = static_cast<std::size_t>(job.moved_bytes / 2);
  const auto plain_copy = [&] {
    check(cudaMemcpyAsync(from + scratch_memory.size / 2, from, copy_bytes, cudaMemcpyDeviceToDevice));
  };
  // Taking turns spreads any drift of the clocks or the host over all three.
  std::vector<float> copy_times, peer_times, our_times;
  for (int turn = 0; turn < turns; ++turn) {
    take_turn(plain_copy, nullptr, copy_times);
    take_turn(job.peer, job.reset, peer_times);
    take_turn(job.ours, job.reset, our_times);
  }
  const float copy = median(copy_times);
  const float peer = median(peer_times);
  const float ours = median(our_times);
  std::printf("%s,%lld,%s,%.4f,%.4f,%.4f,%.2f,%.1f\n", job.name.c_str(), static_cast<long long>(job.items),
              job.peer_name.c_str(), ours, peer, copy, peer / ours, 100 * copy / ours);
  std::fflush(stdout);
}

int run(int argc, char** argv, void (*rows)(int64_t items)) {
  try {
    std::vector<int> sizes{1 << 28, 1 << 24, 1 << 20};
    for (int i = 1; i < argc; ++i) {
      const std::string argument = argv[i];
      if (argument == "--sizes") {
        sizes = parse_sizes(i + 1 < argc ? argv[++i] : "");
      } else if (argument == "--profile") {
        profiling = true;
      } else if (argument.rfind('-', 0) == 0 || i + 1 < argc) {
        throw std::invalid_argument("unexpected '" + argument + "'; expected [--sizes 28,24,20] [--profile] [REGEX]");
      } else {
        filter.assign(argument);
      }
    }
    const int largest = std::max(1 << 20, *std::max_element(sizes.begin(), sizes.end()));
    const array<char> memory(static_cast<int64_t>(scratch_bytes_per_item * largest));
    scratch_memory = memory;
    cudaDeviceProp device{};
    check(cudaGetDeviceProperties(&device, 0));
    std::fprintf(stderr, "%s, CCCL %d.%d\n", device.name, CUB_MAJOR_VERSION, CUB_MINOR_VERSION);
    std::puts("job,items,peer,corank_ms,peer_ms,copy_ms,times_peer,percent_of_copy");
    for (const int size : sizes) rows(size);
    return 0;
  } catch (const std::exception& problem) {
    std::fprintf(stderr, "%s: %s\n", argv[0], problem.what());
    return 1;
  }
}

}  // namespace bench
