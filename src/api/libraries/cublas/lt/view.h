// A matrix of cuBLASLt as op() sees it.
#pragma once

#include "descriptors.h"

namespace drywarp::cublas {

struct View {
  View(const char* given_name, const cublasLtMatrixLayoutOpaque_t* opaque, cublasOperation_t operation)
      : name(given_name),
        layout(descriptor_at<Layout>(opaque)),
        rows(int64_t(layout.rows)),
        columns(int64_t(layout.columns)),
        by_rows(layout.order == CUBLASLT_ORDER_ROW),
        is_conjugated(operation == CUBLAS_OP_C && is_complex(layout.type)) {
    if (layout.order != CUBLASLT_ORDER_COL && !by_rows) {
      require(services().device_attribute(cudaDevAttrComputeCapabilityMajor) < 9, CUBLAS_STATUS_NOT_SUPPORTED,
              "this card has no kernels for the tiled orders");
      refuse("a tiled order");
    }
    require_valid(rows >= 0 && columns >= 0 && layout.batches >= 1, "a size is negative, or a batch is empty");
    for (const int64_t size : {rows, columns, layout.leading}) require_narrow(size);
    require_at_least("a leading dimension", layout.leading, run());
    if (operation == CUBLAS_OP_T || operation == CUBLAS_OP_C) transpose();
  }

  void transpose() {
    std::swap(rows, columns);
    by_rows = !by_rows;
  }

  // The elements that lie side by side, and how many such lines there are.
  int64_t run() const { return by_rows ? columns : rows; }
  int64_t lines() const { return by_rows ? rows : columns; }
  Shape shape() const { return Shape::matrix(run(), lines(), layout.leading); }
  size_t offset(int64_t row, int64_t column) const {
    return by_rows ? row * layout.leading + column : column * layout.leading + row;
  }
  Pointer pointer(const void* address) const {
    return layout.batch_mode == CUBLASLT_BATCH_MODE_POINTER_ARRAY ? Pointer::table(address, layout.type)
                                                                  : Pointer(address, layout.type, layout.stride);
  }
  char blas_trans() const { return !by_rows ? 'N' : is_conjugated ? 'C' : 'T'; }

  const char* name;
  Layout layout;
  int64_t rows, columns;
  bool by_rows, is_conjugated;
};

}  // namespace drywarp::cublas
