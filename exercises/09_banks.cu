// A column of this tile lies in one bank of shared memory. Change one number.
// require: drywarp__bank_conflict_ways.max<=1
#include "exercise.cuh"

__global__ void transpose(int* matrix) {
  __shared__ int tile[32][32];
  tile[threadIdx.y][threadIdx.x] = matrix[threadIdx.y * 32 + threadIdx.x];
  __syncthreads();
  matrix[threadIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

int main() {
  const DeviceArray matrix(32 * 32, own_index);
  transpose<<<1, dim3(32, 32)>>>(matrix.data());
  return matrix.expect([](int i) { return i % 32 * 32 + i / 32; });
}
