// Kernels that launch kernels. An argument names a mistake: races, many or shared.
#include <cstring>

__global__ void increment(int* values) { ++values[threadIdx.x]; }

__global__ void parent(int* values, bool races) {
  values[threadIdx.x] = 1;
  __syncthreads();
  if (threadIdx.x == 0) {
    increment<<<1, 64>>>(values);
    increment<<<1, 64>>>(values);
    increment<<<1, 64, 0, cudaStreamTailLaunch>>>(values);
  }
  if (races && threadIdx.x == 40) values[0] = -1;
}

__global__ void launch_many(int* values) {
  for (int child = 0; child < 3000; ++child) increment<<<1, 1, 0, cudaStreamTailLaunch>>>(values);
  *values = 0;
}

__device__ int* volatile handed;

__global__ void read_handed(int* out) {
  __shared__ volatile int own;
  own = 1;
  *out = *handed + own;
}

__global__ void hand_over_shared(int* out) {
  __shared__ int slot;
  *out = 0;
  slot = 4;
  handed = &slot;
  read_handed<<<1, 1>>>(out);
}

int main(int count, char** words) {
  int* values = nullptr;
  cudaMalloc(&values, 64 * sizeof(int));
  if (count > 1 && std::strcmp(words[1], "races") != 0) {
    (std::strcmp(words[1], "many") == 0 ? launch_many : hand_over_shared)<<<1, 1>>>(values);
    return cudaFree(values);
  }
  parent<<<1, 64>>>(values, count > 1);
  int last = 0;
  cudaMemcpy(&last, values + 63, sizeof last, cudaMemcpyDeviceToHost);
  cudaFree(values);
  return last == 4 ? 0 : 3;
}
