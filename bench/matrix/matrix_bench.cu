// Times a product of square matrices through mma.sync, wmma and wgmma, beside cublasSgemm: `matrix_bench [SIDE
// [NAME]]`. Each line has the median of five launches in the process's CPU time, its ratio to cublasSgemm's, which
// takes turns with it, and a hash of the result, which is the same on an H100. With NAME, only kernels whose names
// contain it run.
#include <cublas_v2.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <ctime>
#include <functional>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "kernels.cuh"

namespace {

void require(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error(what + " failed");
}

template <class T>
class Matrix {
 public:
  Matrix(int side, unsigned seed) : values(size_t(side) * side) {
    std::mt19937 random(seed);
    for (T& value : values) value = T(float(int32_t(random())) * (std::is_same_v<T, int8_t> ? 0x1p-24F : 0x1p-31F));
    require(cudaMalloc(&device, bytes()) == cudaSuccess, "cudaMalloc");
    cudaMemcpy(device, values.data(), bytes(), cudaMemcpyHostToDevice);
  }
  Matrix(const Matrix&) = delete;
  ~Matrix() { cudaFree(device); }

  size_t bytes() const { return values.size() * sizeof(T); }

  std::vector<T> values;
  T* device = nullptr;
};

double milliseconds_of(const std::function<void()>& launch) {
  const std::clock_t start = std::clock();
  launch();
  require(cudaGetLastError() == cudaSuccess && cudaDeviceSynchronize() == cudaSuccess, "a launch");
  return 1e3 * double(std::clock() - start) / CLOCKS_PER_SEC;
}

template <class In>
CUtensorMap map_of(const Matrix<In>& matrix, int side) {
  CUtensorMap map;
  const cuuint64_t sizes[]{side * sizeof(In), cuuint64_t(side)};
  const cuuint32_t box[]{128, 128}, steps[]{1, 1};
  require(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 2, matrix.device, sizes, sizes, box, steps,
                                 CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                                 CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS,
          "cuTensorMapEncodeTiled");
  return map;
}

class Bench {
 public:
  Bench(int side, std::string wanted) : n_(side), wanted_(std::move(wanted)), a_(side, 1), b_(side, 2), c_(side, 3) {
    require(side > 0 && side % 128 == 0 && cublasCreate(&handle_) == CUBLAS_STATUS_SUCCESS, "starting");
  }
  ~Bench() { cublasDestroy(handle_); }

  template <class In>
  void run(const std::string& type) {
    const Matrix<In> a(n_, 1), b(n_, 2);
    Matrix<Sum<In>> c(n_, 3);
    const dim3 small_tiles(n_ / 64, n_ / 64), large_tiles(n_ / 128, n_ / 128);
    race("mma.sync " + type, a, b, c, [&] { by_mma<<<small_tiles, 128>>>(a.device, b.device, c.device, n_); });
    if constexpr (!std::is_same_v<In, __nv_fp8_e4m3>)
      race("wmma " + type, a, b, c, [&] { by_wmma<<<small_tiles, 128>>>(a.device, b.device, c.device, n_); });
    cudaFuncSetAttribute(by_wgmma<In>, cudaFuncAttributeMaxDynamicSharedMemorySize, stages * sizeof(Stage));
    race("wgmma " + type, a, b, c, [&] {
      by_wgmma<In><<<large_tiles, 288, stages * sizeof(Stage)>>>(map_of(a, n_), map_of(b, n_), c.device, n_);
    });
  }

 private:
  template <class In>
  void race(const std::string& name, const Matrix<In>& a, const Matrix<In>& b, Matrix<Sum<In>>& c,
            const std::function<void()>& launch) {
    if (name.find(wanted_) == std::string::npos) return;
    const auto sgemm = [&, one = 1.0F, zero = 0.0F] {
      cublasSgemm(handle_, CUBLAS_OP_T, CUBLAS_OP_N, n_, n_, n_, &one, b_.device, n_, a_.device, n_, &zero, c_.device,
                  n_);
    };
    cudaMemset(c.device, 0, c.bytes());
    std::vector<double> times, ratios;
    for (int turn = -2; turn < 5; ++turn) {
      const double time = milliseconds_of(launch), ratio = time / milliseconds_of(sgemm);
      if (turn < 0) continue;
      times.push_back(time);
      ratios.push_back(ratio);
    }
    std::ranges::sort(times);
    std::ranges::sort(ratios);

    cudaMemcpy(c.values.data(), c.device, c.bytes(), cudaMemcpyDeviceToHost);
    uint32_t hash = 0;
    for (const auto value : c.values) hash = hash * 31 + std::bit_cast<uint32_t>(value);
    for (size_t at = 0; at < c.values.size(); at += c.values.size() / 251) {
      double sum = 0;
      for (size_t k = 0; k < n_; ++k)
        sum += double(float(a.values[at / n_ * n_ + k])) * float(b.values[at % n_ * n_ + k]);
      require(std::abs(c.values[at] - sum) <= (std::is_same_v<In, __nv_fp8_e4m3> ? 2e-4 : 2e-6) * n_, name);
    }
    std::printf("%-14s %8.1f ms %6.2f times cublasSgemm  %08x\n", name.c_str(), times[2], ratios[2], hash);
  }

  int n_;
  std::string wanted_;
  Matrix<float> a_, b_, c_;
  cublasHandle_t handle_ = nullptr;
};

}  // namespace

int main(int argc, char** argv) try {
  Bench bench(argc > 1 ? std::stoi(argv[1]) : 1024, argc > 2 ? argv[2] : "");
  bench.run<half>("f16");
  bench.run<nv_bfloat16>("bf16");
  bench.run<__nv_fp8_e4m3>("e4m3");
  bench.run<int8_t>("s8");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
