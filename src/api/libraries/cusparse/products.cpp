// A sparse matrix times a dense vector or matrix: C = alpha op(A) op(B) + beta C.
#include "older.h"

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
    require_supported(a.format != CUSPARSE_FORMAT_BLOCKED_ELL, "the matrix is in blocked ELL");
    switch (a.format) {
      case CUSPARSE_FORMAT_COO: require_algorithm(algorithm, {CUSPARSE_SPMV_COO_ALG1, CUSPARSE_SPMV_COO_ALG2}); break;
      case CUSPARSE_FORMAT_BSR: require_algorithm(algorithm, {CUSPARSE_SPMV_BSR_ALG1}); break;
      case CUSPARSE_FORMAT_SLICED_ELLPACK: require_algorithm(algorithm, {CUSPARSE_SPMV_SELL_ALG1}); break;
      default: require_algorithm(algorithm, {CUSPARSE_SPMV_CSR_ALG1, CUSPARSE_SPMV_CSR_ALG2});
    }
    require_supported(a.format != CUSPARSE_FORMAT_BSR || first == plain, "a matrix of blocks cannot be transposed");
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
    require_supported(a.format != CUSPARSE_FORMAT_SLICED_ELLPACK, "the matrix is in sliced ELL");
    switch (a.format) {
      case CUSPARSE_FORMAT_COO:
        require_algorithm(algorithm, {CUSPARSE_SPMM_COO_ALG1, CUSPARSE_SPMM_COO_ALG2, CUSPARSE_SPMM_COO_ALG3,
                                      CUSPARSE_SPMM_COO_ALG4});
        break;
      case CUSPARSE_FORMAT_CSR:
        require_algorithm(algorithm, {CUSPARSE_SPMM_CSR_ALG1, CUSPARSE_SPMM_CSR_ALG2, CUSPARSE_SPMM_CSR_ALG3});
        break;
      case CUSPARSE_FORMAT_CSC: require_algorithm(algorithm, {CUSPARSE_SPMM_CSR_ALG1, CUSPARSE_SPMM_CSR_ALG2}); break;
      case CUSPARSE_FORMAT_BSR: require_algorithm(algorithm, {CUSPARSE_SPMM_BSR_ALG1}); break;
      default: require_algorithm(algorithm, {CUSPARSE_SPMM_BLOCKED_ELL_ALG1});
    }
    require_valid(a.batches == c.batches && b.batches == c.batches,
                  "the batch counts differ; a stride of 0 shares a matrix");
    require_supported(a.is_plain() || (first == plain && a.block.by_rows),
                      "blocks must be in row order, and cannot be transposed");
    require_supported(a.format != CUSPARSE_FORMAT_BLOCKED_ELL || (!is_complex(type) && a.minor.type == CUDA_R_32I),
                      "blocked ELL takes real numbers and indices of 32 bits");
  }

  // For the older functions.
  DenseProduct(const Handle& handle, cusparseOperation_t of_b, Pointer alpha, const Sparse& matrix, const Dense& in,
               Pointer beta, const Dense& out)
      : state(handle),
        first(plain),
        second(of_b),
        a(matrix),
        b(checked(in)),
        c(checked(out)),
        type(alpha.type),
        is_vector(false) {
    validate(alpha.address, beta.address);
  }

  void validate(const void* given_alpha, const void* given_beta) {
    require_operation(first, type);
    require_operation(second, type);
    require_value_type(type);
    require_valid(given_alpha != nullptr && given_beta != nullptr, "`alpha` or `beta` is null");
    // From here on, `b` is op(B) but for conjugation.
    b = b.after(second);
    require_valid((first == plain ? a.rows : a.columns) == c.rows && (first == plain ? a.columns : a.rows) == b.rows &&
                      b.columns == c.columns,
                  "the sizes do not agree");
    require_supported(are_mixable(a.values.type, b.values.type, c.values.type, type, is_vector),
                      "the types do not go together");

    scalars = {given_alpha, given_beta};
  }

  void enqueue(const void* buffer) const {
    require_valid(
        buffer != nullptr || !is_vector || !a.is_plain() || (!a.is_compressed() && first != plain) || a.entries == 0,
        "`externalBuffer` is null");
    const Scalar alpha = state.scalar("alpha", scalars[0], type), beta = state.scalar("beta", scalars[1], type);
    if (c.shape().empty()) return;
    replacement::enqueue(state.stream, [*this, alpha, beta, buffer](DeviceAccess& device) {
      use_buffer(device, buffer);
      for (int batch = 0; batch < c.batches; ++batch) run(device, alpha.read(device), beta.read(device), batch);
    });
  }

  void run(DeviceAccess& device, Number alpha, Number beta, int batch) const {
    const Type arithmetic = arithmetic_for(type);
    Staging staging(device, arithmetic);
    const Structure structure(device, alpha != 0.0 ? a : Sparse{CUSPARSE_FORMAT_COO}, batch);
    const void* values =
        staging.use(array_names(a.format)[2], a.values, Shape::array(structure.entries()), Use::read, batch);
    std::vector<Number> copy;
    const void* in = use_input(device, staging, structure, batch, copy);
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

void bsrmm(const Handle& handle, cusparseDirection_t direction, cusparseOperation_t of_a, cusparseOperation_t of_b,
           int m, int n, int k, int entries, Pointer alpha, cusparseMatDescr_t kind, Pointer values, const int* offsets,
           const int* columns, int side, Pointer b, int ldb, Pointer beta, Pointer c, int ldc) {
  const Sparse a = in_blocks(csr_matrix(m, k, entries, kind, values, offsets, columns), direction, side, side);
  require_valid(of_a == plain && of_b != conjugated && side > 1,
                "A is transposed, B is conjugated, or a block has one element");
  const Dense in = of_b == plain ? Dense{a.columns, n, ldb, b} : Dense{n, a.columns, ldb, b};
  DenseProduct(handle, of_b, alpha, a, in, beta, {a.rows, n, ldc, c}).enqueue(nullptr);
}

void bsrmv(const Handle& handle, cusparseDirection_t direction, cusparseOperation_t of_a, int m, int k, int entries,
           Pointer alpha, cusparseMatDescr_t kind, Pointer values, const int* offsets, const int* columns, int side,
           Pointer x, Pointer beta, Pointer y) {
  bsrmm(handle, direction, of_a, plain, m, 1, k, entries, alpha, kind, values, offsets, columns, side, x, k * side,
        beta, y, m * side);
}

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

// clang-format off
SDCZ(ENTRY, bsrmv, 15, bsrmv)
SDCZ(ENTRY, bsrmm, 19, bsrmm)
// clang-format on
