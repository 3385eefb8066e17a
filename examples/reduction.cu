// Seven ways to sum an array. Each block leaves the sum of its share, and may overwrite the share.

#include "course.cuh"

constexpr int threads = 512;
constexpr int unrolling = 8;

// Rung 1: neighbours. The threads that still work drift ever further apart.
__global__ void sum_neighbours(int* items, int* sums) {
  int* share = items + blockIdx.x * blockDim.x;
  const int t = threadIdx.x;
  for (int step = 1; step < blockDim.x; step *= 2) {
    if (t % (2 * step) == 0) share[t] += share[t + step];
    __syncthreads();
  }
  if (t == 0) sums[blockIdx.x] = share[0];
}

// Rung 2: the same pairs, given to the first threads, so that whole warps rest.
__global__ void sum_packed_threads(int* items, int* sums) {
  int* share = items + blockIdx.x * blockDim.x;
  for (int step = 1; step < blockDim.x; step *= 2) {
    const int i = 2 * step * threadIdx.x;
    if (i < blockDim.x) share[i] += share[i + step];
    __syncthreads();
  }
  if (threadIdx.x == 0) sums[blockIdx.x] = share[0];
}

// Adds the upper half of `size` items to the lower, until `left` remain.
__device__ void fold(int* items, int size, int left) {
  for (int step = size / 2; step >= left; step /= 2) {
    if (threadIdx.x < step) items[threadIdx.x] += items[threadIdx.x + step];
    __syncthreads();
  }
}

// Rung 3: interleaved pairs, so that neighbouring threads read neighbouring items.
__global__ void sum_interleaved(int* items, int* sums) {
  int* share = items + blockIdx.x * blockDim.x;
  fold(share, blockDim.x, 1);
  if (threadIdx.x == 0) sums[blockIdx.x] = share[0];
}

// The loads do not depend on each other, so all are under way at once.
__device__ int sum_of_thread(const int* items, int block_size) {
  int sum = 0;
  for (int k = 0; k < unrolling; ++k) sum += items[(blockIdx.x * unrolling + k) * block_size + threadIdx.x];
  return sum;
}

// Rung 4: eight items a thread before the tree, which moves to shared memory.
__global__ void sum_unrolled(int* items, int* sums) {
  __shared__ int partial[threads];
  partial[threadIdx.x] = sum_of_thread(items, blockDim.x);
  __syncthreads();
  fold(partial, blockDim.x, 1);
  if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

// The last 64 need only one warp. Its lanes may drift apart too, so they must still meet between steps.
__device__ void sum_with_one_warp_last(const int* items, int* sums, int block_size) {
  __shared__ int partial[threads];
  partial[threadIdx.x] = sum_of_thread(items, block_size);
  __syncthreads();
  fold(partial, block_size, 64);
  if (threadIdx.x >= 32) return;
  for (int step = 32; step > 0; step /= 2) {
    if (threadIdx.x < step) partial[threadIdx.x] += partial[threadIdx.x + step];
    __syncwarp();
  }
  if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

// Rung 5.
__global__ void sum_warp_unrolled(int* items, int* sums) { sum_with_one_warp_last(items, sums, blockDim.x); }

// Rung 6: with the block's size known, the compiler unrolls every loop.
template <int block_size>
__global__ void sum_templated(int* items, int* sums) {
  sum_with_one_warp_last(items, sums, block_size);
}

__device__ int sum_of_warp(int value) {
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_down_sync(~0U, value, distance);
  return value;
}

// Rung 7: shuffles within each warp, and one barrier.
__global__ void sum_shuffles(int* items, int* sums) {
  __shared__ int partial[threads / 32];
  const int own = sum_of_warp(sum_of_thread(items, threads));
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = own;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  const int all = sum_of_warp(threadIdx.x < threads / 32 ? partial[threadIdx.x] : 0);
  if (threadIdx.x == 0) sums[blockIdx.x] = all;
}

void lesson(ladder& rungs, int side) {
  const auto host_items = small_numbers<int>(side * side);
  const auto climb = [&](const char* name, void (*kernel)(int*, int*), int share) {
    std::vector<int> expected(side * side / share);
    for (int i = 0; i < side * side; ++i) expected[i / share] += host_items[i];
    const device_array<int> items(host_items);
    rungs.rung(name, expected, [&](int* sums) { kernel<<<side * side / share, threads>>>(items.begin(), sums); });
  };
  climb("neighbours", sum_neighbours, threads);
  climb("packed threads", sum_packed_threads, threads);
  climb("interleaved", sum_interleaved, threads);
  climb("unrolled", sum_unrolled, threads * unrolling);
  climb("warp unrolled", sum_warp_unrolled, threads * unrolling);
  climb("templated", sum_templated<threads>, threads * unrolling);
  climb("shuffles", sum_shuffles, threads * unrolling);
}

int main(int argc, char** argv) { return run_lesson(argc, argv, lesson); }
