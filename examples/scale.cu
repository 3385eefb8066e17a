// The smallest whole program, which docs/source-to-launch.md follows through the compiler and the runtime.
#include <cstdio>

__global__ void scale(float* data, float factor) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  data[i] *= factor;
}

int main() {
  float values[64] = {21};
  float* data = nullptr;
  cudaMalloc(&data, sizeof values);
  cudaMemcpy(data, values, sizeof values, cudaMemcpyHostToDevice);
  scale<<<2, 32>>>(data, 2);
  cudaMemcpy(values, data, sizeof values, cudaMemcpyDeviceToHost);
  cudaFree(data);
  std::printf("%g\n", values[0]);
}
