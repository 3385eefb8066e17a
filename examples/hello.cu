// Hello, and three ways for a thread to find its element.

#include "course.cuh"

__global__ void hello() { printf("Hello from thread %u of block %u\n", threadIdx.x, blockIdx.x); }

// The grid is rounded up, so its last threads must stay out.
__global__ void number_in_line(int* out, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = i;
}

__global__ void number_in_plane(int* out, int side, int count) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  const int i = row * side + column;
  if (i < count) out[i] = i;
}

// Any grid will do: it strides over the array.
__global__ void number_by_strides(int* out, int count) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) out[i] = i;
}

void lesson(ladder& rungs, int side) {
  hello<<<2, 2>>>();
  check(cudaDeviceSynchronize());

  const int count = side * side - 5;
  const auto numbers = tabulate<int>(count, [](int i) { return i; });
  rungs.rung("a line of blocks", numbers, [&](int* out) { number_in_line<<<(count + 255) / 256, 256>>>(out, count); });
  rungs.rung("a plane of blocks", numbers,
             [&](int* out) { number_in_plane<<<dim3(side / 32, side / 8), dim3(32, 8)>>>(out, side, count); });
  rungs.rung("a grid that strides", numbers, [&](int* out) { number_by_strides<<<1024, 256>>>(out, count); });
}

int main(int argc, char** argv) { return run_lesson(argc, argv, lesson); }
