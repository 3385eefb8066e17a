// The product of two dense matrices, at the entries of a sparse one: C = alpha op(A) op(B) + beta C.
#include "structure.h"

namespace drywarp::cusparse {
namespace {

struct SampledProduct {
  SampledProduct(cusparseHandle_t handle, cusparseOperation_t of_a, cusparseOperation_t of_b, const void* given_alpha,
                 cusparseConstDnMatDescr_t left, cusparseConstDnMatDescr_t right, const void* given_beta,
                 cusparseSpMatDescr_t result, Type compute, cusparseSDDMMAlg_t algorithm)
      : state(handle_of(handle)),
        a(object_of(left).after(of_a)),
        b(object_of(right).after(of_b)),
        c(object_of(result)),
        type(compute),
        scalars{given_alpha, given_beta} {
    require_operation(of_a, type);
    require_operation(of_b, type);
    require_value_type(type);
    require_supported(of_a != CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE && of_b != CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE,
                      "a factor cannot be conjugated");
    require_valid(algorithm == CUSPARSE_SDDMM_ALG_DEFAULT, "the algorithm is unknown");
    require_valid(a.rows == c.rows && a.columns == b.rows && b.columns == c.columns, "the sizes do not agree");
    require_valid(a.batches == c.batches && b.batches == c.batches, "the batch counts differ");
    const bool has_blocks = c.format == CUSPARSE_FORMAT_BSR;
    require_supported(c.format == CUSPARSE_FORMAT_CSR ||
                          (has_blocks && type == CUDA_R_32F && std::min(c.block.height, c.block.width) >= 4),
                      "C is neither in CSR, nor in real blocks of at least 4 by 4");
    const Type factors = a.values.type;
    require_supported(factors == b.values.type && type == arithmetic_for(factors) &&
                          (c.values.type == factors || c.values.type == type) && size_of(factors) > 1 &&
                          (has_blocks || factors != CUDA_R_16BF),
                      "the types do not go together");
  }

  void enqueue(const void* buffer) const {
    const Scalar alpha = state.scalar("alpha", scalars[0], type), beta = state.scalar("beta", scalars[1], type);
    replacement::enqueue(state.stream, [*this, alpha, beta, buffer](DeviceAccess& device) {
      use_buffer(device, buffer);
      for (int batch = 0; batch < c.batches; ++batch)
        with_type(type, [&]<class Value>(Value) {
          run(device, narrow<Value>(alpha.read(device)), narrow<Value>(beta.read(device)), batch);
        });
    });
  }

  template <class Value>
  void run(DeviceAccess& device, Value alpha, Value beta, int batch) const {
    Staging staging(device, type);
    const Structure structure(device, c, batch);
    const auto* const left = static_cast<const Value*>(staging.use("matA", a.values, a.shape(), Use::read, batch));
    const auto* const right = static_cast<const Value*>(staging.use("matB", b.values, b.shape(), Use::read, batch));
    auto* const out = static_cast<Value*>(staging.use("matC", c.values, Shape::array(structure.entries()),
                                                      beta == Value{} ? Use::write : Use::update, batch));
    structure.for_each([&](int64_t row, int64_t column, int64_t entry) {
      Value sum{};
      for (int64_t inner = 0; inner < a.columns; ++inner)
        sum += times(left[a.offset(row, inner)], right[b.offset(inner, column)]);
      out[entry] = alpha * sum + (beta == Value{} ? beta : beta * out[entry]);
    });
    staging.write_back();
    count_products(device, type, double(structure.entries()) * double(a.columns));
  }

  Handle state;
  Dense a, b;
  Sparse c;
  Type type;
  std::array<const void*, 2> scalars;
};

}  // namespace
}  // namespace drywarp::cusparse

using namespace drywarp::cusparse;

#define SDDMM_STEP(name, last, action)                                                                                 \
  cusparseStatus_t name(cusparseHandle_t handle, cusparseOperation_t of_a, cusparseOperation_t of_b,                   \
                        const void* alpha, cusparseConstDnMatDescr_t a, cusparseConstDnMatDescr_t b, const void* beta, \
                        cusparseSpMatDescr_t c, cudaDataType type, cusparseSDDMMAlg_t algorithm, last) {               \
    return call(__func__, [&] {                                                                                        \
      const SampledProduct product(handle, of_a, of_b, alpha, a, b, beta, c, type, algorithm);                         \
      action;                                                                                                          \
    });                                                                                                                \
  }

SDDMM_STEP(cusparseSDDMM_bufferSize, size_t* size, ask_for_buffer(size))
SDDMM_STEP(cusparseSDDMM_preprocess, void* /*buffer*/, )
SDDMM_STEP(cusparseSDDMM, void* buffer, product.enqueue(buffer))
