// What limits the warps on a multiprocessor: shared memory, registers, and __launch_bounds__.

#include "course.cuh"

constexpr int threads = 256;
constexpr int terms = 32;

__global__ void copy(const float* in, float* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i];
}

// It needs all its terms twice, and so keeps each in a register.
__host__ __device__ float count_above_mean(const float* in, int stride) {
  float values[terms];
  float sum = 0;
  for (int k = 0; k < terms; ++k) sum += values[k] = in[k * stride];
  float above = 0;
  for (const float value : values) above += value * terms > sum ? 1.0F : 0.0F;
  return above;
}

template <int blocks>
__global__ void __launch_bounds__(threads, blocks) count_with_bounds(const float* in, float* out, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = count_above_mean(in + i, count);
}

void lesson(ladder& rungs, int side) {
  const auto items = small_numbers<float>(side * side);
  const device_array<float> in(items);

  // The kernel uses none of the shared memory that it is launched with.
  const auto copy_with = [&](const char* name, size_t shared) {
    int blocks = 0;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, copy, threads, shared));
    std::printf("%d blocks fit on a multiprocessor:\n", blocks);
    rungs.rung(name, items, [&](float* out) { copy<<<side * side / threads, threads, shared>>>(in.begin(), out); });
  };
  copy_with("  copy, 48 KB of shared memory", 48 << 10);
  copy_with("  copy, none", 0);

  const int count = side * side / terms;
  const auto counts = tabulate<float>(count, [&](int i) { return count_above_mean(&items[i], count); });
  rungs.rung("as many registers as it likes", counts,
             [&](float* out) { count_with_bounds<1><<<count / threads, threads>>>(in.begin(), out, count); });
  rungs.rung("registers for 8 blocks", counts,
             [&](float* out) { count_with_bounds<8><<<count / threads, threads>>>(in.begin(), out, count); });
}

int main(int argc, char** argv) { return run_lesson(argc, argv, lesson); }
