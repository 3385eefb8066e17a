// Kernels that launch kernels. With an argument, the parent races with its child.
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

int main(int count, char** /*words*/) {
  int* values = nullptr;
  cudaMalloc(&values, 64 * sizeof(int));
  parent<<<1, 64>>>(values, count > 1);
  int last = 0;
  cudaMemcpy(&last, values + 63, sizeof last, cudaMemcpyDeviceToHost);
  cudaFree(values);
  return last == 4 ? 0 : 3;
}
