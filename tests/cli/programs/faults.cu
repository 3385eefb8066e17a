// Does the bad thing that its argument names, prints what CUDA says, and returns 0 all the same.
#include <cstdio>
#include <cstring>

__global__ void uses_multisampling() {
  asm volatile("{ .reg .b32 v; tex.2dms.v4.u32.s32 {v, v, v, v}, [%0, {0, 0, 0, 0}]; }" ::"l"(0ULL));
}

__global__ void store(int* address) { *address = 7; }

int main(int, char** arguments) {
  const auto chosen = [&](const char* name) { return std::strcmp(arguments[1], name) == 0; };
  int value = 1;
  if (chosen("instruction")) {
    int* address = nullptr;
    cudaMalloc(&address, sizeof value);
    store<<<1, 1>>>(address);
    cudaMemcpy(&value, address, sizeof value, cudaMemcpyDeviceToHost);
    uses_multisampling<<<1, 128>>>();
    cudaDeviceSynchronize();
    std::printf("%d\n", value);
  } else if (chosen("host-pointer")) {
    store<<<1, 1>>>(&value);
    const cudaError_t status = cudaDeviceSynchronize();
    std::printf("%s %d\n", cudaGetErrorName(status), value);
  } else if (chosen("function")) {
    cudaGraphicsUnregisterResource(nullptr);
    std::puts(cudaGetErrorName(cudaGraphicsUnregisterResource(nullptr)));
    std::puts(cudaGetErrorName(cudaGetLastError()));
  } else if (chosen("devices")) {
    cudaDeviceProp properties;
    cudaGetDeviceCount(&value);
    cudaGetDeviceProperties(&properties, value - 1);
    std::printf("%d %s\n", value, properties.name);
  }
}
