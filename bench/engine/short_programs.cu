// Programs whose whole run is timed. The first argument chooses one, and the second is its size.
#include <cmath>
#include <cstdio>
#include <string>

namespace {

__global__ void nothing() {}

__global__ void mark(char* memory, size_t spacing) { memory[threadIdx.x * spacing] = 1; }

__global__ void relax(const float* from, float* to, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int other = max(i - 4, 0); other <= min(i + 4, n - 1); ++other) sum += from[other];
  to[i] = sqrtf(sum + 1);
}

bool touch(size_t bytes) {
  constexpr int places = 32;
  char* memory = nullptr;
  char last = 0;
  cudaMalloc(&memory, bytes);
  mark<<<1, places>>>(memory, bytes / places);
  cudaMemcpy(&last, memory + (places - 1) * (bytes / places), 1, cudaMemcpyDeviceToHost);
  return last == 1;
}

// Where the host waits for each round, nothing tells how many more will come.
bool iterate(long rounds, bool waits) {
  constexpr int n = 1 << 14;
  float* values = nullptr;
  float middle = 0;
  cudaMalloc(&values, 2 * n * sizeof(float));
  cudaMemset(values, 0, 2 * n * sizeof(float));
  for (long round = 0; round < rounds; ++round) {
    float* to = values + (round + 1) % 2 * n;
    relax<<<n / 256, 256>>>(values + round % 2 * n, to, n);
    if (waits || round + 1 == rounds) cudaMemcpy(&middle, to + n / 2, sizeof middle, cudaMemcpyDeviceToHost);
  }
  return middle >= 1;
}

bool run(const std::string& program, long size) {
  if (program == "touch") return touch(size);
  if (program == "iterate" || program == "queue") return iterate(size, program == "iterate");
  for (long launch = 0; launch < size; ++launch) nothing<<<1, 1>>>();
  return program == "launch";
}

}  // namespace

int main(int count, char** arguments) {
  return count == 3 && run(arguments[1], std::stol(arguments[2])) && cudaDeviceSynchronize() == cudaSuccess ? 0 : 1;
}
