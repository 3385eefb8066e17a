// Times a product, a solve and a convolution, from the call to the end of the wait, against the same work by OpenBLAS
// and oneDNN alone. Run it under `drywarp run`. Its arguments are the matrices' side and the number of rounds.
#include <cublas_v2.h>
#include <cudnn.h>
#include <cusolverDn.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <random>
#include <vector>

namespace {

int rounds = 11;
const float one = 1, zero = 0;

void require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "error: %s\n", what);
  std::exit(EXIT_FAILURE);
}

auto function_of(const char* library, const char* name) {
  void* const opened = dlopen(library, RTLD_NOW);
  require(opened != nullptr, dlerror());
  return reinterpret_cast<intptr_t (*)(...)>(dlsym(opened, name));
}

// The same numbers on the host and on the device.
struct Twins {
  explicit Twins(size_t count) : host(count) {
    require(cudaMalloc(reinterpret_cast<void**>(&device), count * sizeof(float)) == cudaSuccess,
            "cudaMalloc failed; is this running under drywarp?");
    reset();
  }

  void reset() {
    std::minstd_rand random(host.size());
    for (float& value : host) value = float(random() % 7) - 3;
    cudaMemcpy(device, host.data(), host.size() * sizeof(float), cudaMemcpyHostToDevice);
  }

  void require_equal() const {
    std::vector<float> copy(host.size());
    cudaMemcpy(copy.data(), device, copy.size() * sizeof(float), cudaMemcpyDeviceToHost);
    require(
        std::ranges::equal(copy, host, [](float a, float b) { return std::abs(a - b) <= 0.02 * (1 + std::abs(b)); }),
        "the results differ");
  }

  std::vector<float> host;
  float* device = nullptr;
};

// Alternates the two, after a round that touches the pages.
void race(
    const char* name, const std::function<void()>& ours, const std::function<void()>& direct,
    const std::function<void()>& prepare = [] {}) {
  std::array<std::vector<double>, 4> times;
  for (int round = -1; round < rounds; ++round) {
    prepare();
    for (const int side : {0, 1}) {
      const auto start = std::chrono::steady_clock::now();
      const std::clock_t busy = std::clock();
      side == 0 ? ours(), void(cudaDeviceSynchronize()) : direct();
      if (round < 0) continue;
      times[side].push_back(
          std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
      times[2 + side].push_back(double(std::clock() - busy));
    }
  }
  for (std::vector<double>& each : times) std::ranges::sort(each);
  const auto median = [&](int index) { return times[index][rounds / 2]; };
  std::printf("%-24s %10.4g %10.4g %10.2f %10.2f\n", name, median(0), median(1), median(0) / median(1),
              median(2) / median(3));
}

void multiply(int n) {
  Twins a(size_t(n) * n), b(a.host.size() + 1), c(a.host.size());
  cublasHandle_t handle = nullptr;
  cublasCreate(&handle);
  const auto sgemm = function_of(DRYWARP_OPENBLAS, "sgemm_");
  race(
      "cublasSgemm",
      [&] {
        cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a.device, n, b.device, n, &zero, c.device, n);
      },
      [&] { sgemm("N", "N", &n, &n, &n, &one, a.host.data(), &n, b.host.data(), &n, &zero, c.host.data(), &n); });
  c.require_equal();
}

void solve(int n) {
  cusolverDnHandle_t handle = nullptr;
  cusolverDnCreate(&handle);
  Twins a(size_t(n) * n), b(n), integers(n + 1);
  int size = 0, sides = 1, info = 0;
  cusolverDnSgetrf_bufferSize(handle, n, n, a.device, n, &size);
  const Twins work(size);
  int* const pivots = reinterpret_cast<int*>(integers.device);
  const auto sgesv = function_of(DRYWARP_OPENBLAS, "sgesv_");
  race(
      "cusolverDnSgetrf, Sgetrs",
      [&] {
        cusolverDnSgetrf(handle, n, n, a.device, n, work.device, pivots, pivots + n);
        cusolverDnSgetrs(handle, CUBLAS_OP_N, n, 1, a.device, n, pivots, b.device, n, pivots + n);
      },
      [&] { sgesv(&n, &sides, a.host.data(), &n, integers.host.data(), b.host.data(), &n, &info); },
      [&] { a.reset(), b.reset(); });
  b.require_equal();
}

using Sizes = std::array<int64_t, 12>;

// oneDNN's best layouts, with the reorders from and to the program's. All primitives are made beforehand.
std::function<void()> onednn_convolution(const std::array<Sizes, 3>& sizes, int layout,
                                         const std::array<Twins*, 3>& arrays) {
  constexpr int f32 = 3, any_layout = 1, inference = 96;
  constexpr std::array places{1, 33, 17}, queries{129, 131, 133};
  const auto make = [](const char* name, auto... arguments) {
    void* object = nullptr;
    require(int(function_of(DRYWARP_ONEDNN, name)(&object, arguments...)) == 0, name);
    return object;
  };
  void *const engine = make("dnnl_engine_create", 1, size_t{0}), *const stream = make("dnnl_stream_create", engine, 1);
  const auto describe = [&](int index, int tag) {
    return make("dnnl_memory_desc_create_with_tag", 4, sizes[index].data(), f32, tag);
  };
  const Sizes ones{1, 1}, zeros{};
  void* const chosen = make("dnnl_convolution_forward_primitive_desc_create", engine, inference, 1,
                            describe(0, any_layout), describe(1, any_layout), nullptr, describe(2, any_layout),
                            ones.data(), zeros.data(), ones.data(), ones.data(), nullptr);
  using Bound = std::vector<std::pair<int, void*>>;
  std::vector<std::pair<void*, Bound>> steps{{make("dnnl_primitive_create", chosen), {}}};
  Bound operands;
  for (int index = 0; index < 3; ++index) {
    std::array layouts{describe(index, layout),
                       reinterpret_cast<void*>(
                           function_of(DRYWARP_ONEDNN, "dnnl_primitive_desc_query_md")(chosen, queries[index], 0))};
    std::array memories{make("dnnl_memory_create", layouts[0], engine, arrays[index]->host.data()),
                        make("dnnl_memory_create", layouts[1], engine, SIZE_MAX)};
    const bool suits = int(function_of(DRYWARP_ONEDNN, "dnnl_memory_desc_equal")(layouts[0], layouts[1])) != 0;
    operands.emplace_back(places[index], memories[suits ? 0 : 1]);
    const int from = index / 2, to = 1 - from;
    void* const reorder = make("dnnl_primitive_create", make("dnnl_reorder_primitive_desc_create", layouts[from],
                                                             engine, layouts[to], engine, nullptr));
    if (!suits)
      steps.insert(index == 2 ? steps.end() : steps.begin(),
                   {reorder, {{places[0], memories[from]}, {places[2], memories[to]}}});
  }
  return [=, execute = function_of(DRYWARP_ONEDNN, "dnnl_primitive_execute")] {
    for (const auto& [primitive, bound] : steps)
      execute(primitive, stream, bound.empty() ? 3 : 2, (bound.empty() ? operands : bound).data());
  };
}

// A layer of ResNet-50, for 16 images.
void convolve(cudnnTensorFormat_t format) {
  constexpr int batch = 16, channels = 64, side = 56, nchw = 5, nhwc = 22;
  const Sizes image{batch, channels, side, side}, window{channels, channels, 3, 3};
  Twins x(size_t{batch} * channels * side * side), w(size_t{channels} * channels * 9), y(x.host.size());
  cudnnHandle_t handle = nullptr;
  cudnnTensorDescriptor_t tensor = nullptr;
  cudnnFilterDescriptor_t filter = nullptr;
  cudnnConvolutionDescriptor_t convolution = nullptr;
  cudnnCreate(&handle), cudnnCreateTensorDescriptor(&tensor), cudnnCreateFilterDescriptor(&filter),
      cudnnCreateConvolutionDescriptor(&convolution);
  cudnnSetTensor4dDescriptor(tensor, format, CUDNN_DATA_FLOAT, batch, channels, side, side);
  cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_FLOAT, format, channels, channels, 3, 3);
  cudnnSetConvolution2dDescriptor(convolution, 1, 1, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT);
  race(
      format == CUDNN_TENSOR_NCHW ? "convolution, NCHW" : "convolution, NHWC",
      [&] {
        cudnnConvolutionForward(handle, &one, tensor, x.device, filter, w.device, convolution,
                                CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, nullptr, 0, &zero, tensor, y.device);
      },
      onednn_convolution({image, window, image}, format == CUDNN_TENSOR_NCHW ? nchw : nhwc, {&x, &w, &y}));
  y.require_equal();
}

}  // namespace

int main(int argc, char** argv) {
  const int n = argc > 1 ? std::atoi(argv[1]) : 2048;
  rounds = argc > 2 ? std::atoi(argv[2]) : rounds;
  require(n > 0 && n <= 16384 && rounds > 0, "usage: libraries_bench [SIDE [ROUNDS]]");
  std::printf("%-24s %10s %10s %10s %10s\n", "median ms", "drywarp", "direct", "ratio", "CPU ratio");
  multiply(n);
  solve(n);
  convolve(CUDNN_TENSOR_NCHW);
  convolve(CUDNN_TENSOR_NHWC);
}
