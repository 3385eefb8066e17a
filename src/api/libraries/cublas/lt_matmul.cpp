// cuBLASLt's product, D = epilogue(alpha op(A) op(B) + beta C), and its choice of one algorithm.
#include "lt_descriptors.h"

#include <numbers>

#include "product.h"
#include "routine.h"

namespace drywarp::cublas {
namespace {

// A matrix as op() sees it.
struct View {
  View(const char* given_name, const cublasLtMatrixLayoutOpaque_t* opaque, cublasOperation_t operation)
      : name(given_name),
        layout(descriptor_at<Layout>(opaque)),
        trans(operation == CUBLAS_OP_T   ? 'T'
              : operation == CUBLAS_OP_C ? 'C'
                                         : 'N'),
        rows(int64_t(trans == 'N' ? layout.rows : layout.columns)),
        columns(int64_t(trans == 'N' ? layout.columns : layout.rows)) {
    if (layout.order != CUBLASLT_ORDER_COL && !by_rows()) refuse("a tiled order");
    for (const int64_t size : {rows, columns, layout.leading}) require_narrow(size);
    require_valid(rows >= 0 && columns >= 0 && layout.batches >= 1, "a size is negative, or a batch is empty");
    require_at_least("a leading dimension", layout.leading, int64_t(by_rows() ? layout.columns : layout.rows));
  }

  bool by_rows() const { return layout.order == CUBLASLT_ORDER_ROW; }
  bool is_transposed() const { return by_rows() != (trans != 'N'); }
  size_t offset(int64_t row, int64_t column) const {
    return is_transposed() ? row * layout.leading + column : column * layout.leading + row;
  }
  Shape shape() const {
    return is_transposed() ? Shape::matrix(columns, rows, layout.leading)
                           : Shape::matrix(rows, columns, layout.leading);
  }
  Pointer pointer(const void* address) const {
    return layout.batch_mode == CUBLASLT_BATCH_MODE_POINTER_ARRAY ? Pointer::table(address, layout.type)
                                                                  : Pointer(address, layout.type, layout.stride);
  }
  char blas_trans() const { return !is_transposed() ? 'N' : trans == 'C' ? 'C' : 'T'; }

  const char* name;
  Layout layout;
  char trans;
  int64_t rows, columns;
};

// The approximation by tanh, as on a card, and its derivative.
std::array<double, 2> gelu(double x) {
  constexpr double cubic = 0.044715, root = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const double t = std::tanh(root * (x + cubic * x * x * x));
  return {x * (1 + t) / 2, (1 + t + x * (1 - t * t) * root * (1 + 3 * cubic * x * x)) / 2};
}

struct Addresses {
  const void *a, *b, *c, *d;
};

// Its constructor tests all that the descriptors say.
struct Product {
  Product(cublasLtHandle_t handle, cublasLtMatmulDesc_t description, cublasLtMatrixLayout_t a_layout,
          cublasLtMatrixLayout_t b_layout, cublasLtMatrixLayout_t c_layout, cublasLtMatrixLayout_t d_layout)
      : matmul((require(handle != nullptr, CUBLAS_STATUS_NOT_INITIALIZED, "`lightHandle` is null"),
                descriptor_at<Matmul>(description))),
        a("A", a_layout, matmul.transa),
        b("B", b_layout, matmul.transb),
        c("C", c_layout, CUBLAS_OP_N),
        d("D", d_layout, CUBLAS_OP_N) {
    require_valid(
        a.columns == b.rows && a.rows == d.rows && b.columns == d.columns && c.rows == d.rows && c.columns == d.columns,
        "the matrices' sizes do not agree");
    for (const View* view : {&a, &b, &c})
      require_valid(view->layout.batches == d.layout.batches, "the matrices' batch counts differ");
    require(matmul.transc == CUBLAS_OP_N, CUBLAS_STATUS_NOT_SUPPORTED, "C is transposed");
    if (matmul.pointer_mode > CUBLASLT_POINTER_MODE_DEVICE) refuse("a vector for alpha");
    if (matmul.compute == CUBLAS_COMPUTE_32I && d.layout.type == CUDA_R_8I) refuse("an output of 8-bit integers");
    require_valid(a.layout.type == b.layout.type || !is_known(a.layout.type), "A and B differ in type");
    const Type scale = scale_type_of(matmul.compute, a.layout.type, b.layout.type, d.layout.type);
    require_valid(matmul.scale == scale, "the scale type does not go with the compute type");
    require_valid(c.layout.type == d.layout.type && c.by_rows() == d.by_rows(), "C and D differ in type or order");
    for (const View* view : {&a, &b}) {
      if (is_complex(scale) && view->trans == 'C' && view->by_rows()) refuse("a conjugated matrix in row order");
    }
    require_epilogue();
  }

  bool is(uint32_t epilogue) const { return (matmul.epilogue & ~uint32_t{CUBLASLT_EPILOGUE_BIAS}) == epilogue; }
  bool has_bias() const { return (matmul.epilogue & CUBLASLT_EPILOGUE_BIAS) != 0; }
  bool has_auxiliary() const { return is(CUBLASLT_EPILOGUE_GELU_AUX) || is(CUBLASLT_EPILOGUE_DGELU); }
  Type bias_type() const { return matmul.bias_type == -1 ? d.layout.type : Type(matmul.bias_type); }

  void require_epilogue() const {
    if (matmul.epilogue == CUBLASLT_EPILOGUE_DEFAULT) return;
    if (!is(0) && !is(CUBLASLT_EPILOGUE_RELU) && !is(CUBLASLT_EPILOGUE_GELU) && !has_auxiliary())
      refuse("epilogue " + std::to_string(matmul.epilogue));
    require_valid(!has_bias() || bias_type() == d.layout.type, "the bias is not of D's type");
    require(!d.by_rows() && !is_complex(d.layout.type) && d.layout.type != CUDA_R_32I, CUBLAS_STATUS_NOT_SUPPORTED,
            "an epilogue needs D in column order, of real floating-point numbers");
  }

  // These may be set after an algorithm has been chosen.
  void require_epilogue_arrays() const {
    require_valid(has_bias() == (matmul.bias != nullptr),
                  has_bias() ? "the bias is null" : "there is a bias, but the epilogue has none");
    const bool activates = !is(0) && !is(CUBLASLT_EPILOGUE_DEFAULT);
    require(!activates || has_auxiliary() == (matmul.auxiliary != nullptr), CUBLAS_STATUS_NOT_SUPPORTED,
            "the auxiliary matrix and the epilogue do not go together");
    if (has_auxiliary()) require_at_least("the auxiliary matrix's leading dimension", matmul.auxiliary_leading, d.rows);
  }

  void run(DeviceAccess& device, Number alpha, Number beta, const Addresses& at, int64_t batch) const {
    const Type type = arithmetic_for(matmul.scale);
    const int64_t m = d.rows, n = d.columns, k = a.columns;
    const auto sums = std::make_unique_for_overwrite<std::byte[]>(m * n * size_of(type));
    const bool has_product = alpha != 0.0 && k != 0;
    if (has_product) {
      Staging staging(device, type);
      const void* left = staging.use("A", a.pointer(at.a), a.shape(), Use::read, batch);
      const void* right = staging.use("B", b.pointer(at.b), b.shape(), Use::read, batch);
      blas(type, "?gemm", a.blas_trans(), b.blas_trans(), m, n, k, alpha, left, a.layout.leading, right,
           b.layout.leading, Number(0), sums.get(), m);
      count_products(device, a.layout.type, double(m) * double(n) * double(k));
    }

    const Type stored = d.layout.type;
    const void* old = beta == 0.0 ? nullptr : reach(device, "C", c.pointer(at.c), c.shape(), Use::read, batch);
    const void* bias = reach(device, "bias", {matmul.bias, stored, matmul.bias_stride},
                             Shape::array(has_bias() ? m : 0), Use::read, batch);
    void* auxiliary = reach(device, "auxiliary", {matmul.auxiliary, stored, matmul.auxiliary_stride},
                            Shape::matrix(has_auxiliary() ? m : 0, n, matmul.auxiliary_leading),
                            is(CUBLASLT_EPILOGUE_DGELU) ? Use::read : Use::write, batch);
    void* out = reach(device, "D", d.pointer(at.d), d.shape(), Use::write, batch);
    for (int64_t column = 0; column < n; ++column) {
      for (int64_t row = 0; row < m; ++row) {
        Number value = has_product ? load(type, sums.get(), column * m + row) : 0;
        if (old != nullptr) value += beta * load(stored, old, c.offset(row, column));
        if (bias != nullptr) value += load(stored, bias, row);
        store(stored, out, d.offset(row, column), activate(value, auxiliary, column * matmul.auxiliary_leading + row));
      }
    }
  }

  Number activate(Number value, void* auxiliary, size_t index) const {
    if (is(CUBLASLT_EPILOGUE_RELU)) return std::max(value.real(), 0.0);
    if (is(CUBLASLT_EPILOGUE_DGELU)) return value.real() * gelu(load(d.layout.type, auxiliary, index).real())[1];
    if (is(CUBLASLT_EPILOGUE_GELU_AUX)) store(d.layout.type, auxiliary, index, value);
    return (matmul.epilogue & CUBLASLT_EPILOGUE_GELU) != 0 ? gelu(value.real())[0] : value;
  }

  Matmul matmul;
  View a, b, c, d;
};

}  // namespace
}  // namespace drywarp::cublas

using namespace drywarp::cublas;

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t matmul, const void* alpha, const void* a,
                              cublasLtMatrixLayout_t a_layout, const void* b, cublasLtMatrixLayout_t b_layout,
                              const void* beta, const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* /*algorithm*/,
                              void* /*workspace*/, size_t /*size*/, cudaStream_t stream) {
  return call(__func__, [&] {
    const Product product(handle, matmul, a_layout, b_layout, c_layout, d_layout);
    const bool is_on_device = product.matmul.pointer_mode == CUBLASLT_POINTER_MODE_DEVICE;
    const Scalar first("alpha", {alpha, product.matmul.scale}, is_on_device),
        second("beta", {beta, product.matmul.scale}, is_on_device);
    if (product.d.shape().empty()) return;
    require_valid(d != nullptr && (c != nullptr || second.is(0)), "C or D is null");
    require_valid((a != nullptr && b != nullptr) || first.is(0) || product.a.columns == 0, "A or B is null");
    product.require_epilogue_arrays();
    require_openblas();
    drywarp::replacement::enqueue(stream, [=](DeviceAccess& device) {
      for (int64_t batch = 0; batch < product.d.layout.batches; ++batch)
        product.run(device, first.read(device), second.read(device), {a, b, c, d}, batch);
    });
  });
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t matmul,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[], int* count) {
  return call(__func__, [&] {
    const Product product(handle, matmul, a, b, c, d);
    require_on_host(preference, "preference");
    require_at_least("requestedAlgoCount", wanted, 1);
    require_on_host(count, "returnAlgoCount");
    on_host(results, "heuristicResultsArray") = {.state = CUBLAS_STATUS_SUCCESS, .wavesCount = 1};
    *count = 1;
  });
}

cublasStatus_t cublasLtMatmulAlgoCheck(cublasLtHandle_t handle, cublasLtMatmulDesc_t matmul, cublasLtMatrixLayout_t a,
                                       cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                       const cublasLtMatmulAlgo_t* algorithm, cublasLtMatmulHeuristicResult_t* result) {
  return call(__func__, [&] {
    const Product product(handle, matmul, a, b, c, d);
    on_host(result, "result") = {.algo = on_host(algorithm, "algo"), .state = CUBLAS_STATUS_SUCCESS, .wavesCount = 1};
  });
}
