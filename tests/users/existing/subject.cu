// Does what its first argument names, and returns 0 unless CUDA reports an error.
#include <unistd.h>

#include <cstdio>
#include <string>

__global__ void fill(int* numbers) { numbers[threadIdx.x] = 7; }

int fill_and_read(int threads) {
  int* numbers = nullptr;
  int first = 0;
  cudaMalloc(&numbers, 32 * sizeof(int));
  fill<<<1, threads>>>(numbers);
  cudaMemcpy(&first, numbers, sizeof first, cudaMemcpyDeviceToHost);
  cudaFree(numbers);
  return first;
}

int main(int count, char** words) {
  const std::string task = count > 1 ? words[1] : "";
  if (task == "late-overrun") {
    std::fclose(std::fopen("started", "w"));
    while (access("go", F_OK) != 0) usleep(10'000);
  }
  if (task == "copy-too-much") {
    int* pinned = nullptr;
    cudaMallocHost(&pinned, 64);
    const auto* few = new char[8]();
    pinned[0] = static_cast<unsigned char>(few[count * 4]);
  }
  std::printf("%d", fill_and_read(task.find("overrun") != task.npos ? 33 : 32));
  for (int at = 2; at < count; ++at) std::printf(" <%s>", words[at]);
  std::puts("");
  return cudaGetLastError();
}
