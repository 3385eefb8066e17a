// A sum by shuffles and shared memory, in blocks of several warps that diverge.
#include <cstdio>

__global__ void fill(int* data) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  int value;
  if (i % 3 == 0) {
    value = -i;
  } else {
    value = i * 7;
  }
  data[i] = value;
}

__global__ void reduce(const int* data, int* sums) {
  __shared__ int partial[4];
  const unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  int sum = data[blockIdx.x * blockDim.x + threadIdx.x];
  for (int distance = 16; distance > 0; distance /= 2) {
    const int other = __shfl_down_sync(~0u, sum, distance);
    sum += other;
  }
  if (lane == 0) partial[warp] = sum;
  __syncthreads();
  if (threadIdx.x == 0) {
    const int whole = partial[0] + partial[1] + partial[2] + partial[3];
    sums[blockIdx.x] = whole;
  }
}

int main() {
  int *data, *sums, first;
  cudaMalloc(&data, 512 * sizeof(int));
  cudaMalloc(&sums, 4 * sizeof(int));
  fill<<<4, 128>>>(data);
  reduce<<<4, 128>>>(data, sums);
  cudaMemcpy(&first, sums, sizeof first, cudaMemcpyDeviceToHost);
  printf("%d\n", first);
}
