// Kernels that launch kernels, to sum an array by halves. Build it with -rdc=true.

#include "course.cuh"

constexpr int threads = 256;
constexpr int shares = 16;

__device__ void add_upper_half(int* items, int half) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < half; i += gridDim.x * blockDim.x)
    items[i] += items[i + half];
}

// A tail launch starts when its parent has ended, and so sees all that the parent wrote.
__global__ void halve(int* items, int count, int* sum) {
  add_upper_half(items, count / 2);
  if (blockIdx.x != 0 || threadIdx.x != 0) return;
  if (count == 2) {
    atomicAdd(sum, items[0]);
  } else {
    halve<<<(count / 4 + threads - 1) / threads, threads, 0, cudaStreamTailLaunch>>>(items, count / 2, sum);
  }
}

// Each thread starts a chain of its own.
__global__ void halve_each_share(int* items, int count, int* sum) {
  halve<<<count / 2 / threads, threads, 0, cudaStreamFireAndForget>>>(items + threadIdx.x * count, count, sum);
}

__global__ void sum_without_nesting(const int* items, int count, int* sum) {
  int own = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) own += items[i];
  atomicAdd(sum, own);
}

void lesson(ladder& rungs, int side) {
  const int count = side * side;
  const auto host_items = small_numbers<int>(count);
  std::vector<int> expected(1);
  for (const int item : host_items) expected[0] += item;

  const device_array<int> first(host_items), second(host_items), third(host_items);
  rungs.rung("a chain for each share", expected,
             [&](int* sum) { halve_each_share<<<1, shares>>>(first.begin(), count / shares, sum); });
  rungs.rung("one chain", expected,
             [&](int* sum) { halve<<<count / 2 / threads, threads>>>(second.begin(), count, sum); });
  rungs.rung("no nesting", expected,
             [&](int* sum) { sum_without_nesting<<<512, threads>>>(third.begin(), count, sum); });
}

int main(int argc, char** argv) { return run_lesson(argc, argv, lesson); }
