// One of each thing that `inspect` lists. It prints what the runtime says of a kernel.
#include <cstdio>

__constant__ float weights[4];
__device__ int counter = 3;
__managed__ short total;

struct Pair {
  double first;
  unsigned char second;
};

__device__ __noinline__ float halve(float value) { return value / 2; }

namespace shapes {

template <class T>
__global__ void reverse(T* data, int count) {
  __shared__ T tile[64];
  tile[threadIdx.x] = data[threadIdx.x];  // </p><img src=x onerror="document.title='run'"> &amp;
  __syncthreads();
  atomicAdd(data + threadIdx.x, halve(tile[count - 1 - threadIdx.x]) * weights[count & 3]);
}

}  // namespace shapes

extern "C" __global__ void __launch_bounds__(128) bounded(char index, Pair pair) {
  volatile int scratch[10];
  scratch[index == 'a' ? 0 : 1] = pair.second;
  total = scratch[counter];
}

__global__ void hungry(float* out) {
  __shared__ float big[10000];
  big[threadIdx.x] = *out;
  __syncthreads();
  *out = big[counter];
}

int main() {
  float* data = nullptr;
  cudaMalloc(&data, 256);
  cudaMemset(data, 0, 256);
  shapes::reverse<<<2, dim3(8, 4)>>>(data, 64);
  cudaFuncAttributes attributes{};
  int blocks = 0;
  cudaFuncGetAttributes(&attributes, hungry);
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, hungry, 96, 4096);
  std::printf("%d %d\n", attributes.numRegs, blocks);
  cudaCreateChannelDesc(8, 16, 0, 0, cudaChannelFormatKindFloat);
  cudaMemset3D({data, 64, 64, 2}, 1, {64, 2, 2});
  cudaGetErrorName(cudaMalloc(&data, size_t{1} << 39));
}
