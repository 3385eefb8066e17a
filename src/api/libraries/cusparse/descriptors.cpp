// Creates, reads and changes the generic API's descriptors.
#include "descriptors.h"

#include <cstring>

namespace drywarp::cusparse {
namespace {

Handles<Dense> dense_vectors("dnVecDescr", CUSPARSE_STATUS_INVALID_VALUE);
Handles<Dense> dense_matrices("dnMatDescr", CUSPARSE_STATUS_INVALID_VALUE);
Handles<Sparse> sparse_vectors("spVecDescr", CUSPARSE_STATUS_INVALID_VALUE);
Handles<Sparse> sparse_matrices("spMatDescr", CUSPARSE_STATUS_INVALID_VALUE);

using IndexType = cusparseIndexType_t;
using Base = cusparseIndexBase_t;

Pointer indices_at(const void* address, IndexType type) {
  require_valid(type >= CUSPARSE_INDEX_16U && type <= CUSPARSE_INDEX_64I, "an index type is unknown");
  return {address, type == CUSPARSE_INDEX_16U ? CUDA_R_16U : type == CUSPARSE_INDEX_32I ? CUDA_R_32I : CUDA_R_64I};
}

IndexType index_type_of(const Pointer& indices) {
  return indices.type == CUDA_R_16U   ? CUSPARSE_INDEX_16U
         : indices.type == CUDA_R_32I ? CUSPARSE_INDEX_32I
                                      : CUSPARSE_INDEX_64I;
}

Sparse checked_sparse(const Sparse& matrix) {
  require_base(matrix.base);
  require_valid(matrix.rows >= 0 && matrix.columns >= 0 && matrix.entries >= 0, "a size is negative");
  require_valid(double(matrix.entries) <= double(matrix.rows) * double(matrix.columns),
                "`nnz` is more than there are elements");
  require_value_type(matrix.values.type);
  require_supported(!matrix.is_compressed() || matrix.major.type == matrix.minor.type,
                    "the offsets and the indices differ in width");
  return matrix;
}

template <class Opaque>
Status create_matrix(const char* function, Opaque** descriptor, cusparseFormat_t format, std::array<int64_t, 3> sizes,
                     std::array<const void*, 3> arrays, IndexType major_type, IndexType minor_type, Base base,
                     Type type) {
  return call(function, [&] {
    sparse_matrices.create(descriptor, checked_sparse({format,
                                                       sizes[0],
                                                       sizes[1],
                                                       sizes[2],
                                                       indices_at(arrays[0], major_type),
                                                       indices_at(arrays[1], minor_type),
                                                       {arrays[2], type},
                                                       base}));
  });
}

// `matrix` counts its sizes in elements.
template <class Opaque>
Status create_blocked(const char* function, Opaque** descriptor, Sparse matrix, IndexType major_type,
                      IndexType minor_type, std::pair<bool, const char*> condition) {
  return call(function, [&] {
    require_valid(condition.first, condition.second);
    matrix.major = indices_at(matrix.major.address, major_type);
    matrix.minor = indices_at(matrix.minor.address, minor_type);
    require_base(matrix.base);
    require_value_type(matrix.values.type);
    sparse_matrices.create(descriptor, matrix);
  });
}

Status with_attribute(const char* function, cusparseConstSpMatDescr_t descriptor, cusparseSpMatAttribute_t attribute,
                      void* data, size_t size, bool sets) {
  return call(function, [&] {
    Sparse& matrix = object_of(descriptor);
    require_valid(unsigned(attribute) <= CUSPARSE_SPMAT_DIAG_TYPE && size == sizeof(int),
                  "the attribute is unknown, or has another size");
    require_on_host(data, "data");
    void* const own = attribute == CUSPARSE_SPMAT_FILL_MODE ? static_cast<void*>(&matrix.fill) : &matrix.diagonal;
    std::memcpy(sets ? own : data, sets ? data : own, size);
  });
}

// Such a descriptor can be made, and nothing takes it.
Sparse& usable(Sparse& matrix) {
  require_supported(matrix.major.type != CUDA_R_16U, "the indices have 16 bits");
  return matrix;
}

Sparse& in_format(cusparseConstSpMatDescr_t descriptor, cusparseFormat_t format) {
  Sparse& matrix = object_of(descriptor);
  require_valid(matrix.format == format, "the matrix has another format");
  return matrix;
}

Status set_pointers(const char* function, cusparseSpMatDescr_t descriptor, cusparseFormat_t format, void* major,
                    void* minor, void* values) {
  return call(function, [&] {
    Sparse& matrix = in_format(descriptor, format);
    matrix.major.address = major;
    matrix.minor.address = minor;
    matrix.values.address = values;
  });
}

void require_batch(int count, int64_t stride, int64_t size) {
  require_valid(count > 0, "`batchCount` is not positive");
  require_valid(stride == 0 || stride >= size, "a stride is neither 0 nor as long as an item");
}

Status set_batch(const char* function, cusparseSpMatDescr_t descriptor, cusparseFormat_t format, int count,
                 int64_t major_stride, int64_t stride) {
  return call(function, [&] {
    Sparse& matrix = format == CUSPARSE_FORMAT_CSR && object_of(descriptor).by_columns()
                         ? object_of(descriptor)
                         : in_format(descriptor, format);
    require_batch(count, major_stride, matrix.is_compressed() ? matrix.majors() + 1 : matrix.entries);
    require_batch(count, stride, matrix.entries);
    matrix.batches = count;
    matrix.major.stride = major_stride;
    matrix.minor.stride = matrix.values.stride = stride;
  });
}

template <class Value>
void give(Value* result, const std::type_identity_t<Value>& value) {
  on_host(result, "a result") = value;
}

template <class Array>
Status get_matrix(const char* function, cusparseConstSpMatDescr_t descriptor, cusparseFormat_t format,
                  std::array<int64_t*, 3> sizes, std::array<Array**, 3> arrays, IndexType* major_type,
                  IndexType* minor_type, Base* base, Type* type) {
  return call(function, [&] {
    const Sparse& matrix = in_format(descriptor, format);
    give(sizes[0], matrix.rows), give(sizes[1], matrix.columns), give(sizes[2], matrix.entries);
    give(arrays[0], matrix.major.address), give(arrays[1], matrix.minor.address),
        give(arrays[2], matrix.values.address);
    give(major_type, index_type_of(matrix.major)), give(minor_type, index_type_of(matrix.minor));
    give(base, matrix.base), give(type, matrix.values.type);
  });
}

}  // namespace

Dense checked(const Dense& matrix) {
  require_valid(matrix.order == CUSPARSE_ORDER_COL || matrix.by_rows(), "the order is unknown");
  require_valid(matrix.rows >= 0 && matrix.columns >= 0, "a size is negative");
  require_valid(matrix.leading >= (matrix.by_rows() ? matrix.columns : matrix.rows),
                "`ld` is less than the matrix is wide or high");
  require_value_type(matrix.values.type);
  return matrix;
}

Dense& object_of(cusparseConstDnVecDescr_t descriptor) { return dense_vectors[descriptor]; }
Dense& object_of(cusparseConstDnMatDescr_t descriptor) { return dense_matrices[descriptor]; }
Sparse& object_of(cusparseConstSpVecDescr_t descriptor) { return usable(sparse_vectors[descriptor]); }
Sparse& object_of(cusparseConstSpMatDescr_t descriptor) { return usable(sparse_matrices[descriptor]); }

}  // namespace drywarp::cusparse

using namespace drywarp::cusparse;

// NOLINTBEGIN(bugprone-macro-parentheses): `Void` is a type.

// Each of these macros serves a plain descriptor, and one whose name has `Const` and whose arrays are `const void`.
#define COMPRESSED_FUNCTIONS(Const, Void, name, format)                                                               \
  cusparseStatus_t cusparseCreate##Const##name(                                                                       \
      cusparse##Const##SpMatDescr_t* descriptor, int64_t rows, int64_t columns, int64_t entries, Void* offsets,       \
      Void* indices, Void* values, IndexType offset_type, IndexType index_type, Base base, cudaDataType type) {       \
    return create_matrix(__func__, descriptor, format, {rows, columns, entries}, {offsets, indices, values},          \
                         offset_type, index_type, base, type);                                                        \
  }                                                                                                                   \
  cusparseStatus_t cusparse##Const##name##Get(                                                                        \
      cusparse##Const##SpMatDescr_t descriptor, int64_t* rows, int64_t* columns, int64_t* entries, Void** offsets,    \
      Void** indices, Void** values, IndexType* offset_type, IndexType* index_type, Base* base, cudaDataType* type) { \
    return get_matrix<Void>(__func__, descriptor, format, {rows, columns, entries}, {offsets, indices, values},       \
                            offset_type, index_type, base, type);                                                     \
  }

#define SPARSE_FUNCTIONS(Const, Void)                                                                                  \
  COMPRESSED_FUNCTIONS(Const, Void, Csr, CUSPARSE_FORMAT_CSR)                                                          \
  COMPRESSED_FUNCTIONS(Const, Void, Csc, CUSPARSE_FORMAT_CSC)                                                          \
  cusparseStatus_t cusparseCreate##Const##Coo(cusparse##Const##SpMatDescr_t* descriptor, int64_t rows,                 \
                                              int64_t columns, int64_t entries, Void* first, Void* second,             \
                                              Void* values, IndexType index_type, Base base, cudaDataType type) {      \
    return create_matrix(__func__, descriptor, CUSPARSE_FORMAT_COO, {rows, columns, entries}, {first, second, values}, \
                         index_type, index_type, base, type);                                                          \
  }                                                                                                                    \
  cusparseStatus_t cusparse##Const##CooGet(cusparse##Const##SpMatDescr_t descriptor, int64_t* rows, int64_t* columns,  \
                                           int64_t* entries, Void** first, Void** second, Void** values,               \
                                           IndexType* index_type, Base* base, cudaDataType* type) {                    \
    return get_matrix<Void>(__func__, descriptor, CUSPARSE_FORMAT_COO, {rows, columns, entries},                       \
                            {first, second, values}, index_type, index_type, base, type);                              \
  }                                                                                                                    \
  cusparseStatus_t cusparseCreate##Const##SpVec(cusparse##Const##SpVecDescr_t* descriptor, int64_t size,               \
                                                int64_t entries, Void* indices, Void* values, IndexType index_type,    \
                                                Base base, cudaDataType type) {                                        \
    return call(__func__, [&] {                                                                                        \
      sparse_vectors.create(                                                                                           \
          descriptor,                                                                                                  \
          checked_sparse(                                                                                              \
              {CUSPARSE_FORMAT_COO, size, 1, entries, indices_at(indices, index_type), {}, {values, type}, base}));    \
    });                                                                                                                \
  }                                                                                                                    \
  cusparseStatus_t cusparse##Const##SpVecGet(cusparse##Const##SpVecDescr_t descriptor, int64_t* size,                  \
                                             int64_t* entries, Void** indices, Void** values, IndexType* index_type,   \
                                             Base* base, cudaDataType* type) {                                         \
    return call(__func__, [&] {                                                                                        \
      const Sparse& vector = object_of(descriptor);                                                                    \
      give(size, vector.rows), give(entries, vector.entries), give(indices, vector.major.address),                     \
          give(values, vector.values.address);                                                                         \
      give(index_type, index_type_of(vector.major)), give(base, vector.base), give(type, vector.values.type);          \
    });                                                                                                                \
  }

#define BLOCKED_FUNCTIONS(Const, Void)                                                                                 \
  cusparseStatus_t cusparseCreate##Const##Bsr(                                                                         \
      cusparse##Const##SpMatDescr_t* descriptor, int64_t rows, int64_t columns, int64_t blocks, int64_t height,        \
      int64_t width, Void* offsets, Void* indices, Void* values, IndexType offset_type, IndexType index_type,          \
      Base base, cudaDataType type, cusparseOrder_t order) {                                                           \
    return create_blocked(__func__, descriptor,                                                                        \
                          {.format = CUSPARSE_FORMAT_BSR,                                                              \
                           .rows = rows * height,                                                                      \
                           .columns = columns * width,                                                                 \
                           .entries = blocks,                                                                          \
                           .major = {offsets, type},                                                                   \
                           .minor = {indices, type},                                                                   \
                           .values = {values, type},                                                                   \
                           .base = base,                                                                               \
                           .block = {height, width, order == CUSPARSE_ORDER_ROW}},                                     \
                          offset_type, index_type,                                                                     \
                          {std::min({rows, columns, height, width}) > 0 && blocks >= 0 && blocks <= rows * columns &&  \
                               (order == CUSPARSE_ORDER_ROW || order == CUSPARSE_ORDER_COL),                           \
                           "a size or the order is out of range"});                                                    \
  }                                                                                                                    \
  cusparseStatus_t cusparseCreate##Const##BlockedEll(                                                                  \
      cusparse##Const##SpMatDescr_t* descriptor, int64_t rows, int64_t columns, int64_t side, int64_t width,           \
      Void* indices, Void* values, IndexType index_type, Base base, cudaDataType type) {                               \
    return create_blocked(__func__, descriptor,                                                                        \
                          {.format = CUSPARSE_FORMAT_BLOCKED_ELL,                                                      \
                           .rows = rows,                                                                               \
                           .columns = columns,                                                                         \
                           .entries = rows * width,                                                                    \
                           .minor = {indices, type},                                                                   \
                           .values = {values, type},                                                                   \
                           .base = base,                                                                               \
                           .block = {side, side}},                                                                     \
                          index_type, index_type,                                                                      \
                          {std::min({rows, columns, side}) > 0 && width >= 0 && rows % side == 0 &&                    \
                               columns % side == 0 && width % side == 0,                                               \
                           "a size is not a positive multiple of the block's"});                                       \
  }                                                                                                                    \
  cusparseStatus_t cusparse##Const##BlockedEllGet(                                                                     \
      cusparse##Const##SpMatDescr_t descriptor, int64_t* rows, int64_t* columns, int64_t* side, int64_t* width,        \
      Void** indices, Void** values, IndexType* index_type, Base* base, cudaDataType* type) {                          \
    return call(__func__, [&] {                                                                                        \
      const Sparse& matrix = in_format(descriptor, CUSPARSE_FORMAT_BLOCKED_ELL);                                       \
      give(rows, matrix.rows), give(columns, matrix.columns), give(side, matrix.block.width),                          \
          give(width, matrix.entries / matrix.rows);                                                                   \
      give(indices, matrix.minor.address), give(values, matrix.values.address);                                        \
      give(index_type, index_type_of(matrix.minor)), give(base, matrix.base), give(type, matrix.values.type);          \
    });                                                                                                                \
  }                                                                                                                    \
  cusparseStatus_t cusparseCreate##Const##SlicedEll(cusparse##Const##SpMatDescr_t* descriptor, int64_t rows,           \
                                                    int64_t columns, int64_t nonzeros, int64_t places, int64_t height, \
                                                    Void* offsets, Void* indices, Void* values, IndexType offset_type, \
                                                    IndexType index_type, Base base, cudaDataType type) {              \
    return create_blocked(__func__, descriptor,                                                                        \
                          {.format = CUSPARSE_FORMAT_SLICED_ELLPACK,                                                   \
                           .rows = rows,                                                                               \
                           .columns = columns,                                                                         \
                           .entries = places,                                                                          \
                           .major = {offsets, type},                                                                   \
                           .minor = {indices, type},                                                                   \
                           .values = {values, type},                                                                   \
                           .base = base,                                                                               \
                           .block = {height},                                                                          \
                           .nonzeros = nonzeros},                                                                      \
                          offset_type, index_type,                                                                     \
                          {std::min({rows, columns, nonzeros, height}) >= 0 && places >= nonzeros,                     \
                           "a size is negative, or `nnz` is too large"});                                              \
  }

#define DENSE_FUNCTIONS(Const, Void)                                                                                   \
  cusparseStatus_t cusparseCreate##Const##DnVec(cusparse##Const##DnVecDescr_t* descriptor, int64_t size, Void* values, \
                                                cudaDataType type) {                                                   \
    return call(__func__, [&] { dense_vectors.create(descriptor, checked(Dense{size, 1, size, {values, type}})); });   \
  }                                                                                                                    \
  cusparseStatus_t cusparse##Const##DnVecGet(cusparse##Const##DnVecDescr_t descriptor, int64_t* size, Void** values,   \
                                             cudaDataType* type) {                                                     \
    return call(__func__, [&] {                                                                                        \
      const Dense& vector = object_of(descriptor);                                                                     \
      give(size, vector.rows), give(values, vector.values.address), give(type, vector.values.type);                    \
    });                                                                                                                \
  }                                                                                                                    \
  cusparseStatus_t cusparseCreate##Const##DnMat(cusparse##Const##DnMatDescr_t* descriptor, int64_t rows,               \
                                                int64_t columns, int64_t leading, Void* values, cudaDataType type,     \
                                                cusparseOrder_t order) {                                               \
    return call(__func__, [&] {                                                                                        \
      dense_matrices.create(descriptor, checked(Dense{rows, columns, leading, {values, type}, order}));                \
    });                                                                                                                \
  }                                                                                                                    \
  cusparseStatus_t cusparse##Const##DnMatGet(cusparse##Const##DnMatDescr_t descriptor, int64_t* rows,                  \
                                             int64_t* columns, int64_t* leading, Void** values, cudaDataType* type,    \
                                             cusparseOrder_t* order) {                                                 \
    return call(__func__, [&] {                                                                                        \
      const Dense& matrix = object_of(descriptor);                                                                     \
      give(rows, matrix.rows), give(columns, matrix.columns), give(leading, matrix.leading);                           \
      give(values, matrix.values.address), give(type, matrix.values.type), give(order, matrix.order);                  \
    });                                                                                                                \
  }

// NOLINTEND(bugprone-macro-parentheses)

SPARSE_FUNCTIONS(, void)
SPARSE_FUNCTIONS(Const, const void)
BLOCKED_FUNCTIONS(, void)
BLOCKED_FUNCTIONS(Const, const void)
DENSE_FUNCTIONS(, void)
DENSE_FUNCTIONS(Const, const void)

#define COMMON_FUNCTIONS(name, table)                                                                             \
  cusparseStatus_t cusparseDestroy##name(cusparseConst##name##Descr_t descriptor) {                               \
    return call(__func__, [&] {                                                                                   \
      if (descriptor != nullptr) (table).destroy(descriptor);                                                     \
    });                                                                                                           \
  }                                                                                                               \
  cusparseStatus_t cusparse##name##GetValues(cusparse##name##Descr_t descriptor, void** values) {                 \
    return call(__func__, [&] { give(values, object_of(descriptor).values.address); });                           \
  }                                                                                                               \
  cusparseStatus_t cusparseConst##name##GetValues(cusparseConst##name##Descr_t descriptor, const void** values) { \
    return call(__func__, [&] { give(values, object_of(descriptor).values.address); });                           \
  }                                                                                                               \
  cusparseStatus_t cusparse##name##SetValues(cusparse##name##Descr_t descriptor, void* values) {                  \
    return call(__func__, [&] { object_of(descriptor).values.address = values; });                                \
  }

COMMON_FUNCTIONS(DnVec, dense_vectors)
COMMON_FUNCTIONS(DnMat, dense_matrices)
COMMON_FUNCTIONS(SpVec, sparse_vectors)
COMMON_FUNCTIONS(SpMat, sparse_matrices)

cusparseStatus_t cusparseSpVecGetIndexBase(cusparseConstSpVecDescr_t descriptor, Base* base) {
  return call(__func__, [&] { give(base, object_of(descriptor).base); });
}

cusparseStatus_t cusparseSpMatGetIndexBase(cusparseConstSpMatDescr_t descriptor, Base* base) {
  return call(__func__, [&] { give(base, object_of(descriptor).base); });
}

cusparseStatus_t cusparseSpMatGetFormat(cusparseConstSpMatDescr_t descriptor, cusparseFormat_t* format) {
  return call(__func__, [&] { give(format, object_of(descriptor).format); });
}

cusparseStatus_t cusparseSpMatGetSize(cusparseConstSpMatDescr_t descriptor, int64_t* rows, int64_t* columns,
                                      int64_t* entries) {
  return call(__func__, [&] {
    const Sparse& matrix = object_of(descriptor);
    give(rows, matrix.rows), give(columns, matrix.columns);
    give(entries,
         matrix.format == CUSPARSE_FORMAT_SLICED_ELLPACK
             ? matrix.nonzeros
             : matrix.entries * (matrix.format == CUSPARSE_FORMAT_BSR ? matrix.block.size() : matrix.block.width));
  });
}

cusparseStatus_t cusparseSpMatGetAttribute(cusparseConstSpMatDescr_t descriptor, cusparseSpMatAttribute_t attribute,
                                           void* data, size_t size) {
  return with_attribute(__func__, descriptor, attribute, data, size, false);
}

cusparseStatus_t cusparseSpMatSetAttribute(cusparseSpMatDescr_t descriptor, cusparseSpMatAttribute_t attribute,
                                           void* data, size_t size) {
  return with_attribute(__func__, descriptor, attribute, data, size, true);
}

cusparseStatus_t cusparseBsrSetStridedBatch(cusparseSpMatDescr_t descriptor, int count, int64_t offsets_stride,
                                            int64_t columns_stride, int64_t values_stride) {
  return call(__func__, [&] {
    Sparse& matrix = in_format(descriptor, CUSPARSE_FORMAT_BSR);
    require_batch(count, offsets_stride, matrix.rows / matrix.block.height + 1);
    require_batch(count, columns_stride, matrix.entries);
    require_batch(count, values_stride, matrix.entries * matrix.block.size());
    matrix.batches = count;
    std::tie(matrix.major.stride, matrix.minor.stride, matrix.values.stride) =
        std::tuple(offsets_stride, columns_stride, values_stride);
  });
}

cusparseStatus_t cusparseCsrSetPointers(cusparseSpMatDescr_t descriptor, void* offsets, void* columns, void* values) {
  return set_pointers(__func__, descriptor, CUSPARSE_FORMAT_CSR, offsets, columns, values);
}

cusparseStatus_t cusparseCscSetPointers(cusparseSpMatDescr_t descriptor, void* offsets, void* rows, void* values) {
  return set_pointers(__func__, descriptor, CUSPARSE_FORMAT_CSC, offsets, rows, values);
}

cusparseStatus_t cusparseCooSetPointers(cusparseSpMatDescr_t descriptor, void* rows, void* columns, void* values) {
  return set_pointers(__func__, descriptor, CUSPARSE_FORMAT_COO, rows, columns, values);
}

cusparseStatus_t cusparseCooSetStridedBatch(cusparseSpMatDescr_t descriptor, int count, int64_t stride) {
  return set_batch(__func__, descriptor, CUSPARSE_FORMAT_COO, count, stride, stride);
}

cusparseStatus_t cusparseCsrSetStridedBatch(cusparseSpMatDescr_t descriptor, int count, int64_t offsets_stride,
                                            int64_t stride) {
  return set_batch(__func__, descriptor, CUSPARSE_FORMAT_CSR, count, offsets_stride, stride);
}

cusparseStatus_t cusparseSpMatGetStridedBatch(cusparseConstSpMatDescr_t descriptor, int* count) {
  return call(__func__, [&] { give(count, object_of(descriptor).batches); });
}

cusparseStatus_t cusparseDnMatSetStridedBatch(cusparseDnMatDescr_t descriptor, int count, int64_t stride) {
  return call(__func__, [&] {
    Dense& matrix = object_of(descriptor);
    require_batch(count, stride, matrix.leading * (matrix.by_rows() ? matrix.rows : matrix.columns));
    matrix.batches = count;
    matrix.values.stride = stride;
  });
}

cusparseStatus_t cusparseDnMatGetStridedBatch(cusparseConstDnMatDescr_t descriptor, int* count, int64_t* stride) {
  return call(__func__,
              [&] { give(count, object_of(descriptor).batches), give(stride, object_of(descriptor).values.stride); });
}
