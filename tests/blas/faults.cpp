// Mistakes in calls of cuBLAS and cuSPARSE. The argument chooses one, and a comment marks the line that must be named.
#include <cublas_v2.h>
#include <cusparse.h>
#include <dlfcn.h>

#include <array>
#include <cstdio>
#include <string_view>
#include <vector>

namespace {

constexpr int n = 64;
constexpr float one = 1, zero = 0;
std::vector<void*> allocations;

template <class Value = float>
Value* allocate(size_t count, bool is_set = true) {
  void* memory = nullptr;
  cudaMalloc(&memory, count * sizeof(Value));
  if (is_set) cudaMemset(memory, 0, count * sizeof(Value));
  return static_cast<Value*>(allocations.emplace_back(memory));
}

void sparse_product(int last_column) {
  const std::array indices{0, 1, 2, 0, last_column};
  int* const structure = allocate<int>(indices.size());
  cudaMemcpy(structure, indices.data(), sizeof indices, cudaMemcpyHostToDevice);
  cusparseHandle_t handle = nullptr;
  cusparseSpMatDescr_t a = nullptr;
  cusparseDnVecDescr_t x = nullptr, y = nullptr;
  cusparseCreate(&handle);
  cusparseCreateCsr(&a, 2, 2, 2, structure, structure + 3, allocate(2), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                    CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F);
  cusparseCreateDnVec(&x, 2, allocate(2), CUDA_R_32F);
  cusparseCreateDnVec(&y, 2, allocate(2, false), CUDA_R_32F);
  const auto plain = CUSPARSE_OPERATION_NON_TRANSPOSE;
  cusparseSpMV(handle, plain, &one, a, x, &zero, y, CUDA_R_32F, CUSPARSE_SPMV_ALG_DEFAULT, allocate(64));  // index
}

void two_streams(cublasHandle_t handle, float* x, float* y, bool is_ordered) {
  cudaStream_t first = nullptr, second = nullptr;
  cudaStreamCreate(&first), cudaStreamCreate(&second);
  cublasSetStream(handle, first);
  cublasSscal(handle, n, &zero, x, 1);  // race
  if (is_ordered) cudaStreamSynchronize(first);
  cublasSetStream(handle, second);
  cublasScopy(handle, n, x, 1, y, 1);  // race
  cublasSetStream(handle, nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view fault = argc > 1 ? argv[1] : "";
  if (fault == "open") return dlvsym(dlopen(argv[2], RTLD_NOW), "cublasSgemm_v2", argv[3]) == nullptr ? 1 : 0;
  cublasHandle_t handle = nullptr;
  cublasCreate(&handle);
  std::vector<float> host(n * n);
  float* a = allocate(fault == "short" ? n * n - 1 : n * n, fault != "unwritten");
  float* const b = fault == "host" ? host.data() : allocate(n * n);
  float* const c = allocate(n * n, false);
  const int lda = fault == "narrow" ? n - 1 : fault == "wide" ? n + 1 : n;
  const float* const alpha = fault == "scalar" ? b : &one;
  if (fault == "freed") cudaFree(a), allocations.erase(allocations.begin());
  if (fault == "misaligned") a = reinterpret_cast<float*>(allocate<char>(4 * n * n + 1) + 1);
  const auto op = CUBLAS_OP_N;
  // short unwritten host narrow wide scalar freed misaligned
  const int status = cublasSgemm(handle, op, op, n, n, n, alpha, a, lda, b, n, &zero, c, n);
  if (status == 0) cudaMemcpy(host.data(), c, sizeof(float) * n * n, cudaMemcpyDeviceToHost);
  if (fault.empty() || fault == "race") two_streams(handle, a, c, fault.empty());
  if (fault.empty() || fault == "index") sparse_product(fault.empty() ? 1 : 2);
  if (fault == "early") {
    void* managed = nullptr;
    cudaMallocManaged(&managed, sizeof(float));
    cublasScopy(handle, 1, a, 1, static_cast<float*>(allocations.emplace_back(managed)), 1);  // early
    host[0] = *static_cast<float*>(managed);                                                  // early
  }
  for (int repeat = 0; repeat < 2 && fault == "missing"; ++repeat)
    std::printf("%d ", cublasLoggerConfigure(0, 0, 0, nullptr));
  for (int repeat = 0; repeat < 2000 && fault == "unfinished"; ++repeat)
    cublasSgemm(handle, op, op, n, n, n, &one, a, n, b, n, &zero, c, n);
  if (fault == "unfinished") return 0;
  std::printf("%d %s\n", status, cudaGetErrorName(cudaDeviceSynchronize()));
  for (void* memory : allocations) cudaFree(memory);
}
