// Sparse and dense matrices on the device, with cuSPARSE's descriptors.
#pragma once

#define DISABLE_CUSPARSE_DEPRECATED
#include <cusparse.h>

#include "arrays.h"

namespace drywarp::test {

class SparseHandle {
 public:
  SparseHandle() { EXPECT_OK(cusparseCreate(&handle_)); }
  SparseHandle(const SparseHandle&) = delete;
  SparseHandle& operator=(const SparseHandle&) = delete;
  ~SparseHandle() { cusparseDestroy(handle_); }

  operator cusparseHandle_t() const { return handle_; }

 private:
  cusparseHandle_t handle_ = nullptr;
};

struct Layout {
  cusparseFormat_t format = CUSPARSE_FORMAT_CSR;
  cusparseIndexBase_t base = CUSPARSE_INDEX_BASE_ZERO;
  cusparseIndexType_t width = CUSPARSE_INDEX_32I;

  Type index_type() const { return width == CUSPARSE_INDEX_32I ? CUDA_R_32I : CUDA_R_64I; }
  std::string name() const {
    return "format" + std::to_string(format) + ".base" + std::to_string(base) + ".width" + std::to_string(width);
  }
};

// The three arrays of a matrix in some layout.
struct Entries {
  Entries(const Matrix& matrix, Layout layout, const Matrix* pattern = nullptr) {
    const bool by_columns = layout.format == CUSPARSE_FORMAT_CSC, is_compressed = layout.format != CUSPARSE_FORMAT_COO;
    const Matrix lines = matrix.op(by_columns ? 1 : 0);
    for (int line = 0; line <= lines.rows; ++line) {
      if (is_compressed) major.emplace_back(values.size() + layout.base);
      for (int index = 0; index < lines.columns && line < lines.rows; ++index) {
        if ((pattern != nullptr ? *pattern : lines)(line, index) == 0.0) continue;
        if (!is_compressed) major.emplace_back(line + layout.base);
        minor.emplace_back(index + layout.base);
        values.push_back(lines(line, index));
      }
    }
  }

  Numbers major, minor, values;
};

struct SparseMatrix {
  // One that is blank has room for the matrix, but claims no entries.
  SparseMatrix(Type type, const Matrix& matrix, Layout given = {}, bool is_blank = false)
      : layout(given),
        entries(matrix, layout),
        major(layout.index_type(), is_blank ? Numbers(entries.major.size(), unset) : entries.major),
        minor(layout.index_type(), is_blank ? Numbers(entries.minor.size(), unset) : entries.minor),
        values(type, is_blank ? Numbers(entries.values.size(), unset) : entries.values) {
    const auto count = int64_t(is_blank ? 0 : entries.values.size());
    if (layout.format == CUSPARSE_FORMAT_COO) {
      EXPECT_OK(cusparseCreateCoo(&descriptor, matrix.rows, matrix.columns, count, major.get(), minor.get(),
                                  values.get(), layout.width, layout.base, type));
    } else {
      EXPECT_OK((layout.format == CUSPARSE_FORMAT_CSR ? cusparseCreateCsr : cusparseCreateCsc)(
          &descriptor, matrix.rows, matrix.columns, count, major.get(), minor.get(), values.get(), layout.width,
          layout.width, layout.base, type));
    }
  }
  SparseMatrix(const SparseMatrix&) = delete;
  SparseMatrix& operator=(const SparseMatrix&) = delete;
  ~SparseMatrix() { cusparseDestroySpMat(descriptor); }

  void expect(const Entries& expected) const {
    int64_t rows = 0, columns = 0, count = 0;
    ASSERT_OK(cusparseSpMatGetSize(descriptor, &rows, &columns, &count));
    ASSERT_EQ(count, expected.values.size());
    EXPECT_TRUE(major.holds(expected.major));
    EXPECT_TRUE(minor.holds(expected.minor));
    EXPECT_TRUE(values.holds(expected.values));
  }

  Layout layout;
  Entries entries;
  DeviceArray major, minor, values;
  cusparseSpMatDescr_t descriptor = nullptr;
};

// Described as a vector too, which suits one column in column order.
struct DenseMatrix {
  DenseMatrix(Type type, const Matrix& given, bool is_by_rows = false)
      : by_rows(is_by_rows),
        leading((by_rows ? given.columns : given.rows) + 1),
        values(type, given.stored(leading, by_rows)) {
    EXPECT_OK(cusparseCreateDnMat(&matrix, given.rows, given.columns, leading, values.get(), type,
                                  by_rows ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL));
    EXPECT_OK(cusparseCreateDnVec(&vector, given.rows, values.get(), type));
  }
  DenseMatrix(const DenseMatrix&) = delete;
  DenseMatrix& operator=(const DenseMatrix&) = delete;
  ~DenseMatrix() { cusparseDestroyDnMat(matrix), cusparseDestroyDnVec(vector); }

  testing::AssertionResult holds(const Matrix& expected) const {
    return values.holds(expected.stored(leading, by_rows));
  }

  bool by_rows;
  int leading;
  DeviceArray values;
  cusparseDnMatDescr_t matrix = nullptr;
  cusparseDnVecDescr_t vector = nullptr;
};

inline Matrix random_sparse(Type type, int rows, int columns) {
  return {rows, columns, [&](int row, int column) {
            return row + column == 0 ? 1 : random_between(0, 2) == 0 ? random_number(type) : 0;
          }};
}

// These run all the steps of a product, and return the first status that is not success.

inline int spmv(cusparseHandle_t handle, int operation, const void* alpha, cusparseSpMatDescr_t a,
                cusparseDnVecDescr_t x, const void* beta, cusparseDnVecDescr_t y, Type type, int algorithm = 0) {
  const auto step = [&](auto function, auto last) {
    return function(handle, cusparseOperation_t(operation), alpha, a, x, beta, y, type, cusparseSpMVAlg_t(algorithm),
                    last);
  };
  size_t size = 0;
  if (const int status = step(cusparseSpMV_bufferSize, &size)) return status;
  return step(cusparseSpMV, DeviceArray(size).get());
}

inline int spmm(cusparseHandle_t handle, int of_a, int of_b, const void* alpha, cusparseSpMatDescr_t a,
                cusparseDnMatDescr_t b, const void* beta, cusparseDnMatDescr_t c, Type type, int algorithm = 0) {
  const auto step = [&](auto function, auto last) {
    return function(handle, cusparseOperation_t(of_a), cusparseOperation_t(of_b), alpha, a, b, beta, c, type,
                    cusparseSpMMAlg_t(algorithm), last);
  };
  size_t size = 0;
  if (const int status = step(cusparseSpMM_bufferSize, &size)) return status;
  const DeviceArray buffer(size);
  if (const int status = step(cusparseSpMM_preprocess, buffer.get())) return status;
  return step(cusparseSpMM, buffer.get());
}

inline int spgemm(cusparseHandle_t handle, int of_a, int of_b, const void* alpha, cusparseSpMatDescr_t a,
                  cusparseSpMatDescr_t b, const void* beta, cusparseSpMatDescr_t c, Type type) {
  cusparseSpGEMMDescr_t progress = nullptr;
  EXPECT_OK(cusparseSpGEMM_createDescr(&progress));
  const std::shared_ptr<cusparseSpGEMMDescr> owner(progress, cusparseSpGEMM_destroyDescr);
  const auto step = [&](auto function, auto... rest) {
    return function(handle, cusparseOperation_t(of_a), cusparseOperation_t(of_b), alpha, a, b, beta, c, type,
                    CUSPARSE_SPGEMM_DEFAULT, progress, rest...);
  };
  std::vector<DeviceArray> buffers;
  for (const auto function : {cusparseSpGEMM_workEstimation, cusparseSpGEMM_compute}) {
    size_t size = 0;
    if (const int status = step(function, &size, nullptr)) return status;
    if (const int status = step(function, &size, buffers.emplace_back(size).get())) return status;
  }
  return step(cusparseSpGEMM_copy);
}

}  // namespace drywarp::test
