// The sparse product beside cuSPARSE, and the transpose beside cuBLAS.

#include <cublas_v2.h>
#include <cusparse.h>

#include <cmath>
#include <stdexcept>

#include <corank/spmv.cuh>
#include <corank/transpose.cuh>

#include "harness.cuh"

namespace bench {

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

__global__ void fill_band(uint32_t* columns, int64_t entries, int length) {
  const int64_t entry = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (entry < entries) columns[entry] = static_cast<uint32_t>(entry / length + entry % length);
}

enum class pattern { scattered, widely_scattered, banded };

// Rows of `length` entries, or of power-law lengths if that is 0, scattered over 2^16 or 2^22 columns or in a band.
// The entries are small whole numbers, so that sums are exact in any order.
template <class T>
void spmv_row(int64_t entries, int length, pattern kind = pattern::scattered) {
  constexpr cudaDataType type = std::is_same_v<T, float> ? CUDA_R_32F : CUDA_R_64F;
  const T one = 1, zero = 0;
  const bool banded = kind == pattern::banded;
  const std::string lengths = length == 0 ? " (power law)" : " (" + std::to_string(length) + " each)";
  const bool wide = kind == pattern::widely_scattered;
  const std::string name = "spmv " + type_name<T> + lengths + (banded ? " (banded)" : wide ? " (long vector)" : "");
  if (!wanted(name)) return;
  const array<int> offsets(length == 0 ? power_law_offsets(entries) : regular_offsets(entries, length));
  const int64_t rows = offsets.size() - 1;
  const int64_t width = banded ? rows + length : wide ? 1 << 22 : 1 << 16;
  const array<uint32_t> columns(entries);
  const array<T> values(entries), x(width), y(rows);
  if (banded) {
    fill_band<<<static_cast<unsigned>(entries / 256), 256>>>(columns.begin(), entries, length);
  } else {
    fill_random(columns.begin(), entries, 1, width - 1);
  }
  fill_random(values.begin(), entries, 2, 15);
  fill_random(x.begin(), width, 3, 15);

  const auto library = owned<cusparseHandle_t>(cusparseDestroy, cusparseCreate);
  const auto matrix = owned<cusparseSpMatDescr_t>(cusparseDestroySpMat, cusparseCreateCsr, rows, width, entries,
                                                  offsets.begin(), columns.begin(), values.begin(), CUSPARSE_INDEX_32I,
                                                  CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, type);
  const auto x_vector = owned<cusparseDnVecDescr_t>(cusparseDestroyDnVec, cusparseCreateDnVec, width, x.begin(), type);
  const auto y_vector = owned<cusparseDnVecDescr_t>(cusparseDestroyDnVec, cusparseCreateDnVec, rows, y.begin(), type);
  measure({name,
           "cusparseSpMV",
           entries,
           (4.0 + sizeof(T)) * (entries + rows) + 1.0 * sizeof(T) * width,
           {y},
           [&] {
             corank::spmv(where(), rows, entries, offsets.begin(), columns.begin(), values.begin(), x.begin(),
                          y.begin());
           },
           [&] {
             check(cusparseSpMV(library.get(), CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix.get(), x_vector.get(),
                                &zero, y_vector.get(), type, CUSPARSE_SPMV_ALG_DEFAULT, scratch().data));
           }});
}

template <class T, class Geam>
void transpose_row(const std::string& shape, int64_t count, int rows, int columns, Geam geam) {
  const T one = 1, zero = 0;
  const std::string name = "transpose " + type_name<T> + " (" + shape + ")";
  if (!wanted(name)) return;
  const array<T> in(int64_t{rows} * columns), out(in.size());
  fill_random(in.begin(), in.size(), 1, (1 << 24) - 1);
  const auto library = owned<cublasHandle_t>(cublasDestroy, cublasCreate);
  measure({name,
           "cuBLAS geam",
           count,
           2.0 * sizeof(T) * in.size(),
           {out},
           [&] { corank::transpose(where(), in.begin(), rows, columns, out.begin()); },
           [&] {
             check(geam(library.get(), CUBLAS_OP_T, CUBLAS_OP_N, rows, columns, &one, in.begin(), columns, &zero,
                        out.begin(), rows, out.begin(), rows));
           }});
}

void rows(int64_t count) {
  spmv_row<float>(count, 0);
  spmv_row<double>(count, 0);
  for (const int length : {4, 32, 1000}) spmv_row<float>(count, length);
  for (const int length : {7, 64}) spmv_row<float>(count, length, pattern::banded);
  for (const int length : {7, 64}) spmv_row<double>(count, length, pattern::banded);
  spmv_row<float>(count, 32, pattern::widely_scattered);
  spmv_row<double>(count, 32, pattern::widely_scattered);
  const int side = static_cast<int>(std::sqrt(count));
  transpose_row<float>("square", count, side, side, cublasSgeam);
  transpose_row<double>("square", count, side, side, cublasDgeam);
  transpose_row<float>("odd sides", count, side - 1, side - 1, cublasSgeam);
  transpose_row<double>("odd sides", count, side - 1, side - 1, cublasDgeam);
  for (const int width : {4, 40}) {
    const int length = static_cast<int>(count / width);
    transpose_row<float>(std::to_string(width) + " columns", count, length, width, cublasSgeam);
    transpose_row<float>(std::to_string(width) + " rows", count, width, length, cublasSgeam);
  }
}

}  // namespace bench

int main(int argc, char** argv) { return bench::run(argc, argv, bench::rows); }
