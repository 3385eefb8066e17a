// What the functions from before the generic API share. They take a matrix as its arrays, in one function for each
// type.
#pragma once

#include "replacement/signature.h"
#include "structure.h"

namespace drywarp::cusparse {

// Only general matrices are taken.
inline const MatrixKind& general_kind(cusparseMatDescr_t descriptor) {
  const MatrixKind& kind = object_of(descriptor);
  require(kind.type == CUSPARSE_MATRIX_TYPE_GENERAL, CUSPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED,
          "the matrix type is not general");
  return kind;
}

inline Sparse csr_matrix(int rows, int columns, int entries, cusparseMatDescr_t descriptor, Pointer values,
                         const int* offsets, const int* indices) {
  const MatrixKind& kind = general_kind(descriptor);
  require_valid(rows >= 0 && columns >= 0 && entries >= 0, "a size is negative");
  return {CUSPARSE_FORMAT_CSR, rows, columns,   entries,      offsets, indices, values,
          kind.base,           1,    kind.fill, kind.diagonal};
}

// Takes the sizes of `matrix` for counts of blocks.
inline Sparse in_blocks(Sparse matrix, cusparseDirection_t direction, int height, int width) {
  require_valid(unsigned(direction) <= CUSPARSE_DIRECTION_COLUMN, "the direction is unknown");
  require_valid(height >= 1 && width >= 1, "a block is empty");
  matrix.format = CUSPARSE_FORMAT_BSR;
  matrix.block = {height, width, direction == CUSPARSE_DIRECTION_ROW};
  matrix.rows *= height;
  matrix.columns *= width;
  return matrix;
}

// For the functions that are not told how many entries there are.
inline constexpr int any_entries = INT32_MAX;

inline void ask_for_buffer(int* size) { on_host(size, "the buffer's size") = buffer_size; }

template <class... Parameter>
[[gnu::noinline]] cusparseStatus_t enter(const char* name, void (*routine)(const Handle&, Parameter...),
                                         cusparseHandle_t handle, std::type_identity_t<Parameter>... arguments) {
  return call(name, [&] { routine(older_handle_of(handle), arguments...); });
}

inline void require_general(const auto& /*argument*/) {}
inline void require_general(cusparseMatDescr_t descriptor) {
  if (descriptor != nullptr) general_kind(descriptor);
}

// Answers a query whose last parameter is the buffer's size.
template <class... Argument>
cusparseStatus_t answer_size(const char* name, cusparseHandle_t handle, Argument... arguments) {
  return call(name, [&] {
    older_handle_of(handle);
    (require_general(arguments), ...);
    ask_for_buffer(std::get<sizeof...(Argument) - 1>(std::tuple(arguments...)));
  });
}

}  // namespace drywarp::cusparse

// Defines a function with `count` parameters. `routine` gets them, and then the rest of the macro's.
#define ENTRY(name, count, routine, ...)                                                             \
  cusparseStatus_t cusparse##name(PARAMETERS_OF(cusparse##name, count)) {                            \
    return enter(__func__, routine, ARGUMENTS_OF(cusparse##name, count) __VA_OPT__(, ) __VA_ARGS__); \
  }
#define SIZE_QUERY(name, count)                                           \
  cusparseStatus_t cusparse##name(PARAMETERS_OF(cusparse##name, count)) { \
    return answer_size(__func__, ARGUMENTS_OF(cusparse##name, count));    \
  }
