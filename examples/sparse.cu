// cuSPARSE turns a mostly empty matrix into CSR, CSC and COO, and multiplies a vector by each.

#include <cusparse.h>

#include "course.cuh"

void check(cusparseStatus_t status) {
  if (status != CUSPARSE_STATUS_SUCCESS) throw std::runtime_error(cusparseGetErrorString(status));
}

constexpr cusparseIndexType_t int32 = CUSPARSE_INDEX_32I;
constexpr cusparseIndexBase_t from_zero = CUSPARSE_INDEX_BASE_ZERO;

template <class T>
device_array<T> room_for(std::size_t count) {
  return device_array<T>(std::vector<T>(count + 1));
}

// Most operations come in steps, of which the first asks how much scratch memory the others need.
void multiply(cusparseHandle_t sparse, cusparseSpMatDescr_t matrix, int side, float* x, float* y) {
  const float one = 1, zero = 0;
  cusparseDnVecDescr_t in = nullptr, out = nullptr;
  check(cusparseCreateDnVec(&in, side, x, CUDA_R_32F));
  check(cusparseCreateDnVec(&out, side, y, CUDA_R_32F));
  const auto step = [&](auto function, auto last) {
    check(function(sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, in, &zero, out, CUDA_R_32F,
                   CUSPARSE_SPMV_ALG_DEFAULT, last));
  };
  std::size_t size = 0;
  void* scratch = nullptr;
  step(cusparseSpMV_bufferSize, &size);
  check(cudaMallocAsync(&scratch, size + 1, nullptr));
  step(cusparseSpMV, scratch);
  check(cudaFreeAsync(scratch, nullptr));
  check(cusparseDestroyDnVec(in));
  check(cusparseDestroyDnVec(out));
}

// A warp for each row of the dense matrix.
__global__ void multiply_dense(const float* matrix, const float* x, float* y, int side) {
  float sum = 0;
  for (int column = threadIdx.x; column < side; column += 32) sum += matrix[blockIdx.x * side + column] * x[column];
  atomicAdd(&y[blockIdx.x], sum);
}

void lesson(ladder& rungs, int side) {
  // About one element in 256 is not zero.
  const auto draws = small_numbers<int>(side * side + 1);
  const auto host = tabulate<float>(side * side, [&](int i) { return draws[i] + draws[i + 1] == 0 ? 1 + i % 7 : 0; });
  const auto host_x = small_numbers<float>(side, 2);
  std::vector<float> expected(side);
  for (int i = 0; i < side * side; ++i) expected[i / side] += host[i] * host_x[i % side];
  const device_array<float> elements(host), x(host_x);
  rungs.rung("dense: every element", expected,
             [&](float* y) { multiply_dense<<<side, 32>>>(elements.begin(), x.begin(), y, side); });

  cusparseHandle_t sparse = nullptr;
  cusparseDnMatDescr_t dense = nullptr;
  cusparseSpMatDescr_t csr = nullptr, csc = nullptr, coo = nullptr;
  check(cusparseCreate(&sparse));
  check(cusparseCreateDnMat(&dense, side, side, side, elements.begin(), CUDA_R_32F, CUSPARSE_ORDER_ROW));

  // CSR: where each row starts, and each entry's column and value. The analysis counts the entries.
  const auto row_starts = room_for<int>(side + 1);
  std::size_t size = 0;
  int64_t height = 0, width = 0, count = 0;
  check(cusparseCreateCsr(&csr, side, side, 0, row_starts.begin(), nullptr, nullptr, int32, int32, from_zero,
                          CUDA_R_32F));
  check(cusparseDenseToSparse_bufferSize(sparse, dense, csr, CUSPARSE_DENSETOSPARSE_ALG_DEFAULT, &size));
  const auto scratch = room_for<char>(size);
  check(cusparseDenseToSparse_analysis(sparse, dense, csr, CUSPARSE_DENSETOSPARSE_ALG_DEFAULT, scratch.begin()));
  check(cusparseSpMatGetSize(csr, &height, &width, &count));
  const auto columns = room_for<int>(count);
  const auto values = room_for<float>(count);
  check(cusparseCsrSetPointers(csr, row_starts.begin(), columns.begin(), values.begin()));
  check(cusparseDenseToSparse_convert(sparse, dense, csr, CUSPARSE_DENSETOSPARSE_ALG_DEFAULT, scratch.begin()));

  // COO spells out each entry's row, and shares the rest.
  const auto rows = room_for<int>(count);
  check(cusparseXcsr2coo(sparse, row_starts.begin(), int(count), side, rows.begin(), from_zero));
  check(cusparseCreateCoo(&coo, side, side, count, rows.begin(), columns.begin(), values.begin(), int32, from_zero,
                          CUDA_R_32F));

  // CSC is the CSR of the transpose, so the entries move.
  const auto column_starts = room_for<int>(side + 1), moved_rows = room_for<int>(count);
  const auto moved_values = room_for<float>(count);
  const auto transpose = [&](auto function, auto last) {
    check(function(sparse, side, side, int(count), values.begin(), row_starts.begin(), columns.begin(),
                   moved_values.begin(), column_starts.begin(), moved_rows.begin(), CUDA_R_32F, CUSPARSE_ACTION_NUMERIC,
                   from_zero, CUSPARSE_CSR2CSC_ALG1, last));
  };
  transpose(cusparseCsr2cscEx2_bufferSize, &size);
  transpose(cusparseCsr2cscEx2, room_for<char>(size).begin());
  check(cusparseCreateCsc(&csc, side, side, count, column_starts.begin(), moved_rows.begin(), moved_values.begin(),
                          int32, int32, from_zero, CUDA_R_32F));

  for (const auto& format : {std::pair("CSR", csr), std::pair("CSC", csc), std::pair("COO", coo)}) {
    multiply(sparse, format.second, side, x.begin(), room_for<float>(side).begin());  // A card loads its kernels.
    rungs.rung(format.first, expected, [&](float* y) { multiply(sparse, format.second, side, x.begin(), y); });
    check(cusparseDestroySpMat(format.second));
  }
  check(cusparseDestroyDnMat(dense));
  check(cusparseDestroy(sparse));
}

int main(int argc, char** argv) { return run_lesson(argc, argv, lesson); }
