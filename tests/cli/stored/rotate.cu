// The program of the stored reports. It races, overruns, and has a line that two calls inline.
__constant__ int bias;

__device__ __forceinline__ int fetch(const int* data, int index) { return data[index] + bias; }

__global__ void __launch_bounds__(64) rotate(int* data) {
  __shared__ int tile[64];
  const int first = fetch(data, 32 * threadIdx.x);
  tile[threadIdx.x] = first + fetch(data, 32 * threadIdx.x + 1);
  data[32 * threadIdx.x + 32] = tile[63 - threadIdx.x];
}

int main() {
  int* data = nullptr;
  cudaMalloc(&data, 8192);
  cudaMemset(data, 0, 8192);
  rotate<<<1, 64>>>(data);
  return cudaFree(data);
}
