// Times cublasSgemm, from the call to the end of the wait, against the same product by OpenBLAS alone.
// Run it under `drywarp run`. Its arguments are the matrices' side and the number of rounds.
#include <cublas_v2.h>
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

void require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "error: %s\n", what);
  std::exit(EXIT_FAILURE);
}

float* on_device(const std::vector<float>& host) {
  void* memory = nullptr;
  require(cudaMalloc(&memory, host.size() * sizeof(float)) == cudaSuccess,
          "cudaMalloc failed; is this running under drywarp?");
  require(cudaMemcpy(memory, host.data(), host.size() * sizeof(float), cudaMemcpyHostToDevice) == cudaSuccess,
          "a copy failed");
  return static_cast<float*>(memory);
}

double milliseconds_of(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

int main(int argc, char** argv) {
  const int n = argc > 1 ? std::atoi(argv[1]) : 2048, rounds = argc > 2 ? std::atoi(argv[2]) : 11;
  require(n > 0 && n <= 16384 && rounds > 0, "usage: sgemm_bench [SIDE [ROUNDS]]");
  void* const openblas = dlopen(DRYWARP_OPENBLAS, RTLD_NOW);
  require(openblas != nullptr, "OpenBLAS cannot be loaded");
  const auto sgemm = reinterpret_cast<void (*)(...)>(dlsym(openblas, "sgemm_"));

  // Small whole numbers, so that the two results must be equal.
  std::vector<float> a(size_t(n) * n), b(a.size()), c(a.size()), result(a.size());
  for (size_t index = 0; index < a.size(); ++index) a[index] = float(index % 7), b[index] = float(index % 5);
  float *const device_a = on_device(a), *const device_b = on_device(b), *const device_c = on_device(c);
  cublasHandle_t handle = nullptr;
  require(cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS, "cublasCreate failed");

  const float one = 1, zero = 0;
  std::vector<double> ours, direct;
  for (int round = 0; round <= rounds; ++round) {
    ours.push_back(milliseconds_of([&] {
      cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, device_a, n, device_b, n, &zero, device_c, n);
      cudaDeviceSynchronize();
    }));
    direct.push_back(
        milliseconds_of([&] { sgemm("N", "N", &n, &n, &n, &one, a.data(), &n, b.data(), &n, &zero, c.data(), &n); }));
  }
  cudaMemcpy(result.data(), device_c, result.size() * sizeof(float), cudaMemcpyDeviceToHost);
  require(result == c, "the results differ");

  // The first round touches the pages.
  for (std::vector<double>* times : {&ours, &direct}) times->erase(times->begin()), std::ranges::sort(*times);
  std::printf("%-12s %10s %10s\n", "ms", "median", "least");
  std::printf("%-12s %10.4g %10.4g\n", "cublasSgemm", ours[rounds / 2], ours[0]);
  std::printf("%-12s %10.4g %10.4g\n", "OpenBLAS", direct[rounds / 2], direct[0]);
  std::printf("%-12s %10.3f %10.3f\n", "ratio", ours[rounds / 2] / direct[rounds / 2], ours[0] / direct[0]);
}
