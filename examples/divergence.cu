// Half of the threads take one long way and half another. It matters which half.

#include "course.cuh"

constexpr int rounds = 16;

__host__ __device__ unsigned stir(unsigned value) {
  for (int round = 0; round < rounds; ++round) value = (value ^ value >> 15) * 0x2c1b3c6d;
  return value;
}

__host__ __device__ unsigned shake(unsigned value) {
  for (int round = 0; round < rounds; ++round) value = (value ^ value << 7) + 0x297a2d39;
  return value;
}

__global__ void branch_by_thread(unsigned* out) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i % 2 == 0) {
    out[i] = stir(i);
  } else {
    out[i] = shake(i);
  }
}

// The same results: of each pair of warps, the first takes the even elements and the second the odd ones.
__global__ void branch_by_warp(unsigned* out) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned warp = thread / 32;
  const unsigned i = warp / 2 * 64 + thread % 32 * 2 + warp % 2;
  if (warp % 2 == 0) {
    out[i] = stir(i);
  } else {
    out[i] = shake(i);
  }
}

void lesson(ladder& rungs, int side) {
  const int count = side * side;
  const auto expected = tabulate<unsigned>(count, [](int i) { return i % 2 == 0 ? stir(i) : shake(i); });
  rungs.rung("by the thread's parity", expected, [&](unsigned* out) { branch_by_thread<<<count / 256, 256>>>(out); });
  rungs.rung("by the warp's parity", expected, [&](unsigned* out) { branch_by_warp<<<count / 256, 256>>>(out); });
}

int main(int argc, char** argv) { return run_lesson(argc, argv, lesson); }
