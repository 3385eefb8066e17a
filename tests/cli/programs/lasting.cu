// Keeps the virtual GPU busy in the way that its argument names, and prints "busy" when it has begun.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>

__global__ void churn(unsigned* out, unsigned stop) {
  if (blockIdx.x < 3) return;
  unsigned value = threadIdx.x;
  while (value != stop) value = (value * 5 + 1) % 1024;  // the line that Ctrl-C names
  *out = value;
}

int main(int, char** arguments) {
  const auto chosen = [&](const char* name) { return std::strcmp(arguments[1], name) == 0; };
  if (chosen("own-handler")) std::signal(SIGINT, [](int) { _exit(42); });
  unsigned* out = nullptr;
  cudaMalloc(&out, sizeof *out);
  churn<<<4, 32>>>(out, chosen("host") ? 0 : 1024);
  if (chosen("host")) cudaDeviceSynchronize();
  usleep(200'000);
  std::printf("busy");
  std::fflush(stdout);
  pause();
}
