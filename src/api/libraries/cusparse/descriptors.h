// cuSPARSE's handle, and what its descriptors say of vectors and matrices.
#pragma once

// The definitions take their visibility from these declarations, so this header must come first.
#define DISABLE_CUSPARSE_DEPRECATED
#pragma GCC visibility push(default)
#include <cusparse.h>
#pragma GCC visibility pop

#include "numeric/operands.h"

namespace drywarp::cusparse {

using namespace numeric;
using namespace replacement;

struct Handle {
  cudaStream_t stream = nullptr;
  cusparsePointerMode_t pointer_mode = CUSPARSE_POINTER_MODE_HOST;

  bool scalars_on_device() const { return pointer_mode == CUSPARSE_POINTER_MODE_DEVICE; }
  Scalar scalar(const char* name, const void* pointer, Type type) const {
    return {name, {pointer, type}, scalars_on_device()};
  }
};

// A vector is a matrix of one column.
struct Dense {
  int64_t rows, columns, leading;
  Pointer values;
  cusparseOrder_t order = CUSPARSE_ORDER_COL;
  int batches = 1;

  bool by_rows() const { return order == CUSPARSE_ORDER_ROW; }
  Shape shape() const {
    return by_rows() ? Shape::matrix(columns, rows, leading) : Shape::matrix(rows, columns, leading);
  }
  Shape rows_between(int64_t first, int64_t last) const {
    const Shape::Edge start{first * row_step()};
    if (!by_rows()) return {size_t(last), {{{size_t(columns), size_t(leading)}}}, start};
    return {size_t(start.start + columns), {{{size_t(last - first), size_t(leading)}}}, start};
  }
  // But for conjugation.
  Dense after(cusparseOperation_t operation) const {
    if (operation == CUSPARSE_OPERATION_NON_TRANSPOSE) return *this;
    return {columns, rows, leading, values, by_rows() ? CUSPARSE_ORDER_COL : CUSPARSE_ORDER_ROW, batches};
  }
  int64_t row_step() const { return by_rows() ? leading : 1; }
  int64_t column_step() const { return by_rows() ? 1 : leading; }
  int64_t offset(int64_t row, int64_t column) const { return row * row_step() + column * column_step(); }
};

// Tests its sizes, order and type.
Dense checked(const Dense& matrix);

// Of BSR and blocked ELL. A slice of sliced ELL has only a height.
struct Block {
  int64_t height = 1, width = 1;
  bool by_rows = true;

  int64_t size() const { return height * width; }
  int64_t offset(int64_t row, int64_t column) const { return by_rows ? row * width + column : column * height + row; }
};

// A vector is in COO, and has no minor indices.
struct Sparse {
  cusparseFormat_t format;
  int64_t rows, columns;
  int64_t entries;  // blocks in BSR; in both kinds of ELL, places for values
  Pointer major;    // offsets of rows or columns; in COO, each entry's row
  Pointer minor;    // each entry's other index
  Pointer values;
  cusparseIndexBase_t base;
  int batches = 1;
  cusparseFillMode_t fill = CUSPARSE_FILL_MODE_LOWER;
  cusparseDiagType_t diagonal = CUSPARSE_DIAG_TYPE_NON_UNIT;
  Block block;
  int64_t nonzeros = 0;  // of sliced ELL

  // Whether it has neither blocks nor slices.
  bool is_plain() const { return format <= CUSPARSE_FORMAT_COO; }
  bool is_compressed() const { return format != CUSPARSE_FORMAT_COO; }
  bool by_columns() const { return format == CUSPARSE_FORMAT_CSC; }
  int64_t majors() const { return by_columns() ? columns : rows; }
  int64_t minors() const { return by_columns() ? rows : columns; }
};

// For the older functions.
struct MatrixKind {
  cusparseMatrixType_t type = CUSPARSE_MATRIX_TYPE_GENERAL;
  cusparseFillMode_t fill = CUSPARSE_FILL_MODE_LOWER;
  cusparseDiagType_t diagonal = CUSPARSE_DIAG_TYPE_NON_UNIT;
  cusparseIndexBase_t base = CUSPARSE_INDEX_BASE_ZERO;
};

Handle& handle_of(cusparseHandle_t handle);
// The functions from before the generic API have another status for a null one.
Handle& older_handle_of(cusparseHandle_t handle);
MatrixKind& object_of(cusparseMatDescr_t descriptor);
Dense& object_of(cusparseConstDnVecDescr_t descriptor);
Dense& object_of(cusparseConstDnMatDescr_t descriptor);
Sparse& object_of(cusparseConstSpVecDescr_t descriptor);
Sparse& object_of(cusparseConstSpMatDescr_t descriptor);

inline void require_valid(bool condition, const char* reason) {
  require(condition, CUSPARSE_STATUS_INVALID_VALUE, reason);
}
// Where the real library does not support it either.
inline void require_supported(bool condition, const char* reason) {
  require(condition, CUSPARSE_STATUS_NOT_SUPPORTED, reason);
}
inline void require_base(cusparseIndexBase_t base) {
  require_valid(unsigned(base) <= CUSPARSE_INDEX_BASE_ONE, "the index base is neither zero nor one");
}
inline void require_operation(cusparseOperation_t operation, Type type) {
  require_valid(unsigned(operation) <= CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE, "an operation is unknown");
  require_valid(operation != CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE || is_complex(type),
                "real numbers have no conjugate");
}
inline void require_value_type(Type type) {
  require_valid(unsigned(type) <= CUDA_R_4F_E2M1, "a value type is unknown");
  if (!is_known(type)) refuse(name_of(type));
}

// No function needs the program's buffer, but `check` should see a mistake in it.
inline constexpr int buffer_size = 256;
inline void ask_for_buffer(size_t* size) { on_host(size, "the buffer's size") = buffer_size; }
inline void use_buffer(DeviceAccess& device, const void* buffer) {
  if (buffer != nullptr) use_workspace(device, "externalBuffer", buffer, buffer_size);
}

}  // namespace drywarp::cusparse
