// The sparse product beside cuSPARSE, and the transpose beside cuBLAS.

#include <cublas_v2.h>
#include <cusparse.h>

#include <cmath>
#include <stdexcept>

#include <corank/segmented_reduce.cuh>
#include <corank/transpose.cuh>

#include "harness.cuh"

namespace bench {

constexpr float one = 1;
constexpr float zero = 0;

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasGetStatusString(status));
}

void check(cusparseStatus_t status) {
  if (status != CUSPARSE_STATUS_SUCCESS) throw std::runtime_error(cusparseGetErrorString(status));
}

// One of the two libraries' handles, which `create(&handle, arguments...)` makes.
template <class Handle, class Destroy, class Create, class... Arguments>
auto owned(Destroy destroy, Create create, Arguments... arguments) {
  Handle handle = nullptr;
  check(create(&handle, arguments...));
  return std::unique_ptr<std::remove_pointer_t<Handle>, Destroy>(handle, destroy);
}

// Rows of `length` entries, or of power-law lengths if that is 0, in 65,536 random columns. The entries are small
// whole numbers, so that sums are exact in any order.
void spmv_row(int64_t entries, int length) {
  constexpr int width = 65'536;
  const std::string name = "spmv f32" + (length == 0 ? " (power law)" : " (" + std::to_string(length) + " each)");
  if (!wanted(name)) return;
  const array<int> offsets(length == 0 ? power_law_offsets(entries) : regular_offsets(entries, length));
  const int64_t rows = offsets.size() - 1;
  const array<uint32_t> columns(entries);
  const array<float> values(entries), x(width), y(rows);
  fill_random(columns.begin(), entries, 1, width - 1);
  fill_random(values.begin(), entries, 2, 15);
  fill_random(x.begin(), width, 3, 15);

  const auto library = owned<cusparseHandle_t>(cusparseDestroy, cusparseCreate);
  const auto matrix = owned<cusparseSpMatDescr_t>(cusparseDestroySpMat, cusparseCreateCsr, rows, width, entries,
                                                  offsets.begin(), columns.begin(), values.begin(), CUSPARSE_INDEX_32I,
                                                  CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F);
  const auto x_vector =
      owned<cusparseDnVecDescr_t>(cusparseDestroyDnVec, cusparseCreateDnVec, width, x.begin(), CUDA_R_32F);
  const auto y_vector =
      owned<cusparseDnVecDescr_t>(cusparseDestroyDnVec, cusparseCreateDnVec, rows, y.begin(), CUDA_R_32F);
  measure({name,
           "cusparseSpMV",
           entries,
           8.0 * entries + 8.0 * rows,
           {y},
           [&] {
             corank::spmv(where(), rows, entries, offsets.begin(), columns.begin(), values.begin(), x.begin(),
                          y.begin());
           },
           [&] {
             check(cusparseSpMV(library.get(), CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix.get(), x_vector.get(),
                                &zero, y_vector.get(), CUDA_R_32F, CUSPARSE_SPMV_ALG_DEFAULT, scratch().data));
           }});
}

void transpose_row(const std::string& shape, int64_t count, int rows, int columns) {
  const std::string name = "transpose f32 (" + shape + ")";
  if (!wanted(name)) return;
  const array<float> in(int64_t{rows} * columns), out(in.size());
  fill_random(in.begin(), in.size(), 1, (1 << 24) - 1);
  const auto library = owned<cublasHandle_t>(cublasDestroy, cublasCreate);
  measure({name,
           "cublasSgeam",
           count,
           8.0 * in.size(),
           {out},
           [&] { corank::transpose(where(), in.begin(), rows, columns, out.begin()); },
           [&] {
             check(cublasSgeam(library.get(), CUBLAS_OP_T, CUBLAS_OP_N, rows, columns, &one, in.begin(), columns, &zero,
                               out.begin(), rows, out.begin(), rows));
           }});
}

void rows(int64_t count) {
  for (const int length : {0, 32}) spmv_row(count, length);
  const int side = static_cast<int>(std::sqrt(count));
  transpose_row("square", count, side, side);
  transpose_row("odd sides", count, side - 1, side - 1);
  transpose_row("4 columns", count, static_cast<int>(count / 4), 4);
  transpose_row("4 rows", count, 4, static_cast<int>(count / 4));
}

}  // namespace bench

int main(int argc, char** argv) { return bench::run(argc, argv, bench::rows); }
