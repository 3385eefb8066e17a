// Prints the architecture that its kernel was compiled for, the card's, and the launch's status.
#include <cstdio>

__global__ void name_target() {
#ifdef __CUDA_ARCH__
  std::printf("%d ", __CUDA_ARCH__);
#endif
}

int main() {
  cudaDeviceProp card{};
  cudaGetDeviceProperties(&card, 0);
  name_target<<<1, 1>>>();
  const cudaError_t status = cudaGetLastError();
  cudaDeviceSynchronize();
  std::printf("%d.%d %s", card.major, card.minor, cudaGetErrorName(status));
}
