// cuBLASLt's change of a matrix's type and order: C = alpha op(A) + beta op(B).
#include "view.h"

namespace drywarp::cublas {
namespace {

bool is_convertible(Type from, Type to, Type scale) {
  const auto is_short = [](Type type) { return type == CUDA_R_16F || type == CUDA_R_16BF; };
  if (from != to) return scale == CUDA_R_32F && ((from == scale && is_short(to)) || (is_short(from) && to == scale));
  const bool is_integer = from == CUDA_R_8I || from == CUDA_R_32I;
  return is_integer ? scale == CUDA_R_32I || scale == CUDA_R_32F
                    : is_known(from) && size_of(from) > 1 && (scale == from || scale == arithmetic_for(from));
}

struct Term {
  Scalar factor;
  View view;
  const void* address;
};

void add_terms(DeviceAccess& device, const std::vector<Term>& terms, const View& sum, const void* address,
               int64_t batch) {
  std::array<Number, 2> factors;
  std::array<const void*, 2> values{};
  for (size_t index = 0; index < terms.size(); ++index) {
    const auto& [factor, view, start] = terms[index];
    factors[index] = factor.read(device);
    if (factors[index] != 0.0)
      values[index] = reach(device, view.name, view.pointer(start), view.shape(), Use::read, batch);
  }
  void* const out = reach(device, "C", sum.pointer(address), sum.shape(), Use::write, batch);
  for (int64_t column = 0; column < sum.columns; ++column) {
    for (int64_t row = 0; row < sum.rows; ++row) {
      Number value;
      for (size_t index = 0; index < terms.size(); ++index) {
        const View& view = terms[index].view;
        if (values[index] == nullptr) continue;
        value += factors[index] *
                 conjugate_if(view.is_conjugated, load(view.layout.type, values[index], view.offset(row, column)));
      }
      store(sum.layout.type, out, sum.offset(row, column), value);
    }
  }
}

}  // namespace
}  // namespace drywarp::cublas

using namespace drywarp::cublas;

cublasStatus_t cublasLtMatrixTransform(cublasLtHandle_t handle, cublasLtMatrixTransformDesc_t description,
                                       const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                                       const void* beta, const void* b, cublasLtMatrixLayout_t b_layout, void* c,
                                       cublasLtMatrixLayout_t c_layout, cudaStream_t stream) {
  return call(__func__, [&] {
    require_light_handle(handle);
    const auto transform = descriptor_at<Transform>(description);
    if (transform.pointer_mode > CUBLASLT_POINTER_MODE_DEVICE) refuse("a vector for alpha");
    const View sum("C", c_layout, CUBLAS_OP_N);
    std::vector<Term> terms;
    const auto add = [&](const char* factor_name, const void* factor, const View& view, const void* address) {
      require_valid(view.rows == sum.rows && view.columns == sum.columns && view.layout.batches == sum.layout.batches,
                    "the matrices' sizes do not agree");
      require_types(is_convertible(view.layout.type, sum.layout.type, transform.scale));
      if (view.layout.plane_offset != 0 || sum.layout.plane_offset != 0) refuse("a planar matrix");
      terms.push_back({{factor_name, {factor, transform.scale}, transform.pointer_mode == CUBLASLT_POINTER_MODE_DEVICE},
                       view,
                       address});
    };
    if (a != nullptr) add("alpha", alpha, {"A", a_layout, transform.transa}, a);
    if (b != nullptr) add("beta", beta, {"B", b_layout, transform.transb}, b);
    require_types(is_known(sum.layout.type));
    drywarp::replacement::enqueue(stream, [=](DeviceAccess& device) {
      for (int64_t batch = 0; batch < sum.layout.batches; ++batch) add_terms(device, terms, sum, c, batch);
    });
  });
}
