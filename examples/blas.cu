// cuBLAS multiplies two matrices faster than a kernel of one's own, and inverts a batch of small ones.

#include <cublas_v2.h>

#include <cmath>

#include "course.cuh"

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasGetStatusString(status));
}

// cuBLAS stores matrices by columns, and so does this kernel.
__global__ void multiply(const float* a, const float* b, float* product, int n) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  const int column = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int inner = 0; inner < n; ++inner) sum += a[inner * n + row] * b[column * n + inner];
  product[column * n + row] = sum;
}

constexpr float one = 1, zero = 0;
constexpr cublasOperation_t plain = CUBLAS_OP_N;

void multiply_matrices(ladder& rungs, cublasHandle_t blas, int n) {
  const auto host_a = small_numbers<float>(n * n, 1), host_b = small_numbers<float>(n * n, 2);
  std::vector<float> expected(n * n);
  for (int column = 0; column < n; ++column) {
    for (int inner = 0; inner < n; ++inner) {
      for (int row = 0; row < n; ++row)
        expected[column * n + row] += host_a[inner * n + row] * host_b[column * n + inner];
    }
  }
  const device_array<float> a(host_a), b(host_b);

  // On a card, the first call of each function loads its kernels.
  const device_array<float> unused(host_a);
  check(cublasSgemv(blas, plain, n, n, &one, a.begin(), n, b.begin(), 1, &zero, unused.begin(), 1));
  check(cublasSgemm(blas, plain, plain, n, n, n, &one, a.begin(), n, b.begin(), n, &zero, unused.begin(), n));

  rungs.rung("product: a thread an element", expected,
             [&](float* c) { multiply<<<dim3(n / 32, n / 8), dim3(32, 8)>>>(a.begin(), b.begin(), c, n); });
  rungs.rung("product: Sgemv for each column", expected, [&](float* c) {
    for (int column = 0; column < n; ++column)
      check(cublasSgemv(blas, plain, n, n, &one, a.begin(), n, b.begin() + column * n, 1, &zero, c + column * n, 1));
  });
  rungs.rung("product: Sgemm", expected, [&](float* c) {
    check(cublasSgemm(blas, plain, plain, n, n, n, &one, a.begin(), n, b.begin(), n, &zero, c, n));
  });
}

void invert_matrices(ladder& rungs, cublasHandle_t blas, int count) {
  constexpr int n = 16, size = n * n;
  const auto is_diagonal = [](int i) { return i % size % (n + 1) == 0; };
  // With a heavy diagonal, none is singular.
  auto host = small_numbers<float>(count * size);
  for (int i = 0; i < count * size; ++i) host[i] += is_diagonal(i) ? 256 : 0;
  const device_array<float> matrices(host), factors(host), inverses(host), products(host);
  const device_array<int> pivots{std::vector<int>(count * n)}, info{std::vector<int>(count)};
  // The batched functions take tables of pointers, which lie on the device too.
  const auto table_of = [&](const device_array<float>& batch) {
    return device_array<float*>(tabulate<float*>(count, [&](int i) { return batch.begin() + i * size; }));
  };
  const device_array<float*> a = table_of(matrices), lu = table_of(factors), inverse = table_of(inverses);

  const auto are_inverses = [&] {
    check(cublasSgemmStridedBatched(blas, plain, plain, n, n, n, &one, matrices.begin(), n, size, inverses.begin(), n,
                                    size, &zero, products.begin(), n, size, count));
    check(cudaMemset(inverses.begin(), 0, count * size * sizeof(float)));
    const std::vector<float> identities = products.to_host();
    bool right = info.to_host() == std::vector<int>(count);
    for (int i = 0; i < count * size; ++i) right = right && std::abs(identities[i] - (is_diagonal(i) ? 1 : 0)) < 1e-4F;
    return right;
  };
  const auto by_factors = [&] {
    check(cublasSgetrfBatched(blas, n, lu.begin(), n, pivots.begin(), info.begin(), count));
    check(cublasSgetriBatched(blas, n, lu.begin(), n, pivots.begin(), inverse.begin(), n, info.begin(), count));
  };
  rungs.rung("inverses: getrf, then getri", by_factors, are_inverses);
  rungs.rung(
      "inverses: matinv",
      [&] { check(cublasSmatinvBatched(blas, n, a.begin(), n, inverse.begin(), n, info.begin(), count)); },
      are_inverses);
}

void lesson(ladder& rungs, int side) {
  cublasHandle_t blas = nullptr;
  check(cublasCreate(&blas));
  multiply_matrices(rungs, blas, side / 4);
  invert_matrices(rungs, blas, side * side / 256);
  check(cublasDestroy(blas));
}

int main(int argc, char** argv) { return run_lesson(argc, argv, lesson); }
