// Lanes exchange registers: a prefix sum through shared memory and by shuffles, and the other kinds of shuffle.

#include "course.cuh"

constexpr int threads = 256;
constexpr unsigned all_lanes = ~0U;

__device__ int own_index() { return blockIdx.x * threads + threadIdx.x; }

__global__ void scan_in_shared_memory(const int* in, int* out) {
  __shared__ int sums[threads];
  int sum = in[own_index()];
  for (int distance = 1; distance < 32; distance *= 2) {
    sums[threadIdx.x] = sum;
    __syncwarp();
    if (threadIdx.x % 32 >= distance) sum += sums[threadIdx.x - distance];
    __syncwarp();
  }
  out[own_index()] = sum;
}

__global__ void scan_by_shuffles(const int* in, int* out) {
  int sum = in[own_index()];
  for (int distance = 1; distance < 32; distance *= 2) {
    const int below = __shfl_up_sync(all_lanes, sum, distance);
    if (threadIdx.x % 32 >= distance) sum += below;
  }
  out[own_index()] = sum;
}

// Every lane ends with the total.
__global__ void butterfly(const int* in, int* out) {
  int sum = in[own_index()];
  for (int bit = 1; bit < 32; bit *= 2) sum += __shfl_xor_sync(all_lanes, sum, bit);
  out[own_index()] = sum;
}

// The source lane counts modulo 32.
__global__ void rotate(const int* in, int* out) {
  out[own_index()] = __shfl_sync(all_lanes, in[own_index()], threadIdx.x + 1);
}

void lesson(ladder& rungs, int side) {
  const int count = side * side;
  const auto items = small_numbers<int>(count);
  std::vector<int> sums = items;
  for (int i = 0; i < count; ++i) sums[i] += i % 32 == 0 ? 0 : sums[i - 1];
  const device_array<int> in(items);

  const auto climb = [&](const char* name, auto kernel, const std::vector<int>& expected) {
    rungs.rung(name, expected, [&](int* out) { kernel<<<count / threads, threads>>>(in.begin(), out); });
  };
  climb("prefix sums in shared memory", scan_in_shared_memory, sums);
  climb("prefix sums by shuffles", scan_by_shuffles, sums);
  climb("butterfly", butterfly, tabulate<int>(count, [&](int i) { return sums[i | 31]; }));
  climb("rotation", rotate, tabulate<int>(count, [&](int i) { return items[(i & ~31) + (i + 1) % 32]; }));
}

int main(int argc, char** argv) { return run_lesson(argc, argv, lesson); }
