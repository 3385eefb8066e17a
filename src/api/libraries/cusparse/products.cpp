// A sparse matrix times a dense vector or matrix: C = alpha op(A) op(B) + beta C.
#include "structure.h"

namespace drywarp::cusparse {
namespace {

constexpr cusparseOperation_t plain = CUSPARSE_OPERATION_NON_TRANSPOSE;
constexpr cusparseOperation_t conjugated = CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE;

// Whether a card multiplies these.
bool are_mixable(Type a, Type b, Type c, Type compute, bool is_vector) {
  const Type part = real_part_of(a);
  const bool is_short = part == CUDA_R_16F || part == CUDA_R_16BF;
  if (b == c && c == compute && compute == arithmetic_for(compute)) {
    if (a == b || a == real_part_of(b) || (is_vector && a == CUDA_R_32F && b == CUDA_R_64F)) return true;
  }
  if (a != b) return false;
  if (a == CUDA_R_8I) return c == compute && (c == CUDA_R_32I || c == CUDA_R_32F);
  return is_short && compute == arithmetic_for(a) && (c == a || c == CUDA_R_32F);
}

// They all compute alike here.
void require_algorithm(int algorithm, std::initializer_list<int> of_format) {
  require_valid(algorithm == 0 || std::ranges::count(of_format, algorithm) != 0,
                "the algorithm does not suit the format");
}

struct DenseProduct {
  // For SpMV.
  DenseProduct(cusparseHandle_t handle, cusparseOperation_t operation, const void* given_alpha,
               cusparseConstSpMatDescr_t matrix, cusparseConstDnVecDescr_t x, const void* given_beta,
               cusparseDnVecDescr_t y, Type compute, cusparseSpMVAlg_t algorithm)
      : state(handle_of(handle)),
        first(operation),
        second(plain),
        a(object_of(matrix)),
        b(object_of(x)),
        c(object_of(y)),
        type(compute),
        is_vector(true) {
    validate(given_alpha, given_beta);
    a.is_compressed() ? require_algorithm(algorithm, {CUSPARSE_SPMV_CSR_ALG1, CUSPARSE_SPMV_CSR_ALG2})
                      : require_algorithm(algorithm, {CUSPARSE_SPMV_COO_ALG1, CUSPARSE_SPMV_COO_ALG2});
  }

  // For SpMM.
  DenseProduct(cusparseHandle_t handle, cusparseOperation_t of_a, cusparseOperation_t of_b, const void* given_alpha,
               cusparseConstSpMatDescr_t matrix, cusparseConstDnMatDescr_t in, const void* given_beta,
               cusparseDnMatDescr_t out, Type compute, cusparseSpMMAlg_t algorithm)
      : state(handle_of(handle)),
        first(of_a),
        second(of_b),
        a(object_of(matrix)),
        b(object_of(in)),
        c(object_of(out)),
        type(compute),
        is_vector(false) {
    validate(given_alpha, given_beta);
    if (a.format != CUSPARSE_FORMAT_CSR || algorithm != CUSPARSE_SPMM_CSR_ALG3) {
      a.is_compressed() ? require_algorithm(algorithm, {CUSPARSE_SPMM_CSR_ALG1, CUSPARSE_SPMM_CSR_ALG2})
                        : require_algorithm(algorithm, {CUSPARSE_SPMM_COO_ALG1, CUSPARSE_SPMM_COO_ALG2,
                                                        CUSPARSE_SPMM_COO_ALG3, CUSPARSE_SPMM_COO_ALG4});
    }
    for (const int batches : {a.batches, b.batches})
      require_valid(batches == 1 || batches == c.batches, "the batch counts differ");
  }

  void validate(const void* given_alpha, const void* given_beta) {
    require_operation(first, type);
    require_operation(second, type);
    require_value_type(type);
    require_valid(given_alpha != nullptr && given_beta != nullptr, "`alpha` or `beta` is null");
    // From here on, `b` is op(B) but for conjugation.
    if (second != plain) {
      std::swap(b.rows, b.columns);
      b.order = b.by_rows() ? CUSPARSE_ORDER_COL : CUSPARSE_ORDER_ROW;
    }
    require_valid((first == plain ? a.rows : a.columns) == c.rows && (first == plain ? a.columns : a.rows) == b.rows &&
                      b.columns == c.columns,
                  "the sizes do not agree");
    require_supported(are_mixable(a.values.type, b.values.type, c.values.type, type, is_vector),
                      "the types do not go together");

    scalars = {given_alpha, given_beta};
  }

  void enqueue(const void* buffer) const {
    require_valid(
        buffer != nullptr || !is_vector || a.format != CUSPARSE_FORMAT_CSR || first != plain || a.entries == 0,
        "`externalBuffer` is null");
    const Scalar alpha = state.scalar("alpha", scalars[0], type), beta = state.scalar("beta", scalars[1], type);
    if (c.shape().empty()) return;
    replacement::enqueue(state.stream, [*this, alpha, beta](DeviceAccess& device) {
      for (int batch = 0; batch < c.batches; ++batch) run(device, alpha.read(device), beta.read(device), batch);
    });
  }

  void run(DeviceAccess& device, Number alpha, Number beta, int batch) const {
    const Type arithmetic = arithmetic_for(type);
    const int of_a = a.batches == 1 ? 0 : batch, of_b = b.batches == 1 ? 0 : batch;
    Staging staging(device, arithmetic);
    const Structure structure(device, a, of_a);
    const void* values =
        staging.use(array_names(a.format)[2], a.values, Shape::array(structure.entries()), Use::read, of_a);
    std::vector<Number> copy;
    const void* in = use_input(device, staging, structure, of_b, copy);
    void* out =
        staging.use(is_vector ? "vecY" : "matC", c.values, c.shape(), beta == 0.0 ? Use::write : Use::update, batch);
    scale(arithmetic, out, c.shape(), beta);
    with_type(arithmetic, [&]<class Value>(Value) {
      accumulate(structure, narrow<Value>(alpha), static_cast<const Value*>(values), static_cast<const Value*>(in),
                 static_cast<Value*>(out));
    });
    staging.write_back();
    count_products(device, arithmetic, double(structure.entries()) * double(c.columns));
  }

  // Rows of B that no entry meets are not read, and need no value. If there are some, the others go to `copy`.
  const void* use_input(DeviceAccess& device, Staging& staging, const Structure& structure, int batch,
                        std::vector<Number>& copy) const {
    std::vector<uint8_t> is_met(b.rows);
    structure.for_each(
        [&](int64_t row, int64_t column, int64_t /*entry*/) { is_met[first == plain ? column : row] = 1; });
    const char* const name = is_vector ? "vecX" : "matB";
    if (std::ranges::count(is_met, 0) == 0) return staging.use(name, b.values, b.shape(), Use::read, batch);
    copy.resize(b.offset(b.rows - 1, b.columns - 1) + 1);
    const auto stop = is_met.end();
    for (auto begin = std::ranges::find(is_met, 1), end = begin; begin != stop; begin = std::find(end, stop, 1)) {
      end = std::find(begin, stop, 0);
      const Shape part = b.rows_between(begin - is_met.begin(), end - is_met.begin());
      convert(part, b.values.type, reach(device, name, b.values, part, Use::read, batch), arithmetic_for(type),
              copy.data());
    }
    return copy.data();
  }

  template <class Value>
  void accumulate(const Structure& structure, Value alpha, const Value* values, const Value* in, Value* out) const {
    // Columns that lie far apart are taken a few at a time, so that their rows stay in the cache.
    const int64_t width = b.by_rows() && c.by_rows() ? c.columns : 8;
    for (int64_t left = 0; left < c.columns; left += width) {
      structure.for_each([&, right = std::min(left + width, c.columns)](int64_t row, int64_t inner, int64_t entry) {
        if (first != plain) std::swap(row, inner);
        const Value factor = alpha * conjugate_if(first == conjugated, values[entry]);
        for (int64_t column = left; column < right; ++column)
          out[c.offset(row, column)] += factor * conjugate_if(second == conjugated, in[b.offset(inner, column)]);
      });
    }
  }

  Handle state;
  cusparseOperation_t first, second;
  Sparse a;
  Dense b, c;
  Type type;
  bool is_vector;
  std::array<const void*, 2> scalars{};
};

}  // namespace
}  // namespace drywarp::cusparse

using namespace drywarp::cusparse;

// The three steps of a product differ in their last parameter.
#define SPMV_STEP(name, last, action)                                                                   \
  cusparseStatus_t name(cusparseHandle_t handle, cusparseOperation_t operation, const void* alpha,      \
                        cusparseConstSpMatDescr_t a, cusparseConstDnVecDescr_t x, const void* beta,     \
                        cusparseDnVecDescr_t y, cudaDataType type, cusparseSpMVAlg_t algorithm, last) { \
    return call(__func__, [&] {                                                                         \
      const DenseProduct product(handle, operation, alpha, a, x, beta, y, type, algorithm);             \
      action;                                                                                           \
    });                                                                                                 \
  }
#define SPMM_STEP(name, last, action)                                                                                  \
  cusparseStatus_t name(cusparseHandle_t handle, cusparseOperation_t of_a, cusparseOperation_t of_b,                   \
                        const void* alpha, cusparseConstSpMatDescr_t a, cusparseConstDnMatDescr_t b, const void* beta, \
                        cusparseDnMatDescr_t c, cudaDataType type, cusparseSpMMAlg_t algorithm, last) {                \
    return call(__func__, [&] {                                                                                        \
      const DenseProduct product(handle, of_a, of_b, alpha, a, b, beta, c, type, algorithm);                           \
      action;                                                                                                          \
    });                                                                                                                \
  }

SPMV_STEP(cusparseSpMV_bufferSize, size_t* size, ask_for_buffer(size))
SPMV_STEP(cusparseSpMV_preprocess, void* /*buffer*/, )
SPMV_STEP(cusparseSpMV, void* buffer, product.enqueue(buffer))
SPMM_STEP(cusparseSpMM_bufferSize, size_t* size, ask_for_buffer(size))
SPMM_STEP(cusparseSpMM_preprocess, void* /*buffer*/, )
SPMM_STEP(cusparseSpMM, void* buffer, product.enqueue(buffer))
