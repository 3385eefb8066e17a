// One kernel adds two matrices, with blocks of different shapes.

#include "course.cuh"

__global__ void add_matrices(const float* a, const float* b, float* sum, int side) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  const int i = row * side + column;
  sum[i] = a[i] + b[i];
}

void lesson(ladder& rungs, int side) {
  const auto host_a = small_numbers<float>(side * side, 1);
  const auto host_b = small_numbers<float>(side * side, 2);
  const auto expected = tabulate<float>(side * side, [&](int i) { return host_a[i] + host_b[i]; });
  const device_array<float> a(host_a), b(host_b);

  const auto with_block = [&](const char* name, dim3 block) {
    const dim3 grid(side / block.x, side / block.y);
    rungs.rung(name, expected, [&](float* sum) { add_matrices<<<grid, block>>>(a.begin(), b.begin(), sum, side); });
  };
  with_block("1 x 256: a warp is a column", {1, 256});
  with_block("32 x 1: too many blocks", {32, 1});
  with_block("4 x 64: half a sector a row", {4, 64});
  with_block("32 x 32", {32, 32});
  with_block("16 x 16", {16, 16});
  with_block("256 x 1", {256, 1});
}

int main(int argc, char** argv) { return run_lesson(argc, argv, lesson); }
