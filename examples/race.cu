// A program with a bug that a card often hides. `drywarp check` finds it, and says how to mend it.

#include <cstdio>

constexpr int count = 64;

__global__ void reverse(int* numbers) {
  __shared__ int tile[count];
  tile[threadIdx.x] = numbers[threadIdx.x];
  numbers[threadIdx.x] = tile[count - 1 - threadIdx.x];
}

int main() {
  int* numbers = nullptr;
  cudaMallocManaged(&numbers, count * sizeof(int));
  for (int i = 0; i < count; ++i) numbers[i] = i;
  reverse<<<1, count>>>(numbers);
  cudaDeviceSynchronize();
  std::printf("the first is %d, and should be %d\n", numbers[0], count - 1);
  cudaFree(numbers);
}
