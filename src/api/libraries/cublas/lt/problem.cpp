#include "problem.h"

#include <numeric>

#include "../product.h"

namespace drywarp::cublas {
namespace {

void require_supported(bool condition, const char* reason) { require(condition, CUBLAS_STATUS_NOT_SUPPORTED, reason); }

int capability() {
  return 10 * services().device_attribute(cudaDevAttrComputeCapabilityMajor) +
         services().device_attribute(cudaDevAttrComputeCapabilityMinor);
}

}  // namespace

Problem::Problem(cublasLtHandle_t handle, cublasLtMatmulDesc_t description, cublasLtMatrixLayout_t a_layout,
                 cublasLtMatrixLayout_t b_layout, cublasLtMatrixLayout_t c_layout, cublasLtMatrixLayout_t d_layout)
    : matmul((require_light_handle(handle), descriptor_at<Matmul>(description))),
      a("A", a_layout, matmul.transa),
      b("B", b_layout, matmul.transb),
      c("C", c_layout != nullptr ? c_layout : d_layout, CUBLAS_OP_N),
      d("D", d_layout, CUBLAS_OP_N) {
  require_valid(
      a.columns == b.rows && a.rows == d.rows && b.columns == d.columns && c.rows == d.rows && c.columns == d.columns,
      "the matrices' sizes do not agree");
  for (const View* view : {&a, &b, &c})
    require_valid(view->layout.batches == d.layout.batches, "the matrices' batch counts differ");
  require_valid(c.by_rows == d.by_rows, "C and D differ in order");
  require_supported(matmul.transc == CUBLAS_OP_N, "C is transposed");
  require_supported(matmul.fill == CUBLAS_FILL_MODE_FULL, "no kernel computes a triangle");
  if (d.by_rows) {
    is_transposed = true;
    std::swap(a, b);
    std::swap(matmul.a_scale, matmul.b_scale);
    std::swap(matmul.a_scale_mode, matmul.b_scale_mode);
    for (View* view : {&a, &b, &c, &d}) view->transpose();
  }
  if (is_microscaled()) {
    require_microscaled_product();
  } else {
    require_scales();
    has_eight_bits(a.layout.type) ? require_eight_bit_product() : require_product_types();
  }
  for (const View* view : {&a, &b})
    require_supported(view->by_rows || !view->is_conjugated,
                      "in these orders a matrix is conjugated but not transposed");
  require_supported(matmul.pointer_mode <= CUBLASLT_POINTER_MODE_DEVICE ||
                        (matmul.pointer_mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST &&
                         d.layout.type == CUDA_R_8I && !is_transposed),
                    "alpha can be a vector only where D has 8-bit integers, and beta is the host's");
  require_epilogue();
}

void Problem::require_product_types() const {
  const Type type = a.layout.type, stored = d.layout.type;
  require_valid(type == b.layout.type || !is_known(type), "A and B differ in type");
  const bool is_planar = type == CUDA_C_16F || type == CUDA_C_16BF;
  for (const View* view : {&a, &b, &c, &d})
    require_supported((view->layout.plane_offset != 0) == is_planar,
                      "complex halves must be planar, and no others can");
  const bool narrows = matmul.compute == CUBLAS_COMPUTE_32I && type == CUDA_R_8I && stored == type;
  if (is_planar) scale_type_of(matmul.compute, real_part_of(type), real_part_of(type), real_part_of(stored));
  const Type scale = narrows ? CUDA_R_32F : is_planar ? CUDA_C_32F : scale_type_of(matmul.compute, type, type, stored);
  require_valid(c.layout.type == stored, "C and D differ in type");
  require_valid(matmul.scale == scale, "the scale type does not go with the compute type");
  if (matmul.compute != CUBLAS_COMPUTE_32I) return;
  require_supported((a.layout.leading | b.layout.leading) % 4 == 0 && b.columns != 0,
                    "with integers, B must have columns, and the leading dimensions must be multiples of 4");
}

void Problem::require_eight_bit_product() const {
  require_supported(capability() >= 89, "this card cannot multiply 8-bit floating-point numbers");
  const Type added = c.layout.type, stored = d.layout.type;
  const int wide_ranges = int(a.layout.type == CUDA_R_8F_E5M2) + int(b.layout.type == CUDA_R_8F_E5M2);
  const bool is_short = added == CUDA_R_16F || added == CUDA_R_16BF;
  const bool narrows = stored == CUDA_R_8F_E4M3 || (stored == CUDA_R_8F_E5M2 && wide_ranges == 1);
  require_types(has_eight_bits(b.layout.type) && wide_ranges < 2 && matmul.compute != CUBLAS_COMPUTE_16F &&
                (is_short || added == CUDA_R_32F) && (stored == added || (is_short && narrows)));
  require_valid(matmul.scale == CUDA_R_32F, "the scale type does not go with the compute type");
  require_supported(a.by_rows && !b.by_rows, "with 8-bit numbers, A must be transposed and B must not");
  require_supported(a.columns != 0 && !d.shape().empty() && best_alignment() == 16,
                    "with 8-bit numbers, columns and leading dimensions must be multiples of 16 bytes");
}

void Problem::require_microscaled_product() const {
  require_supported(capability() >= 100, "this card has no scales for blocks of 16 or 32");
  const bool has_four_bits = matmul.a_scale_mode == CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3;
  require_valid(matmul.a_scale_mode == matmul.b_scale_mode, "the modes of A's and B's scales do not go together");
  require_supported(matmul.d_out_scale_mode == (has_microscaled_output() ? matmul.a_scale_mode : 0) &&
                        (matmul.c_scale_mode | matmul.d_scale_mode) == 0,
                    "D has scales for blocks exactly if it is as narrow as A");
  require_supported(
      matmul.d_maximum == nullptr && (matmul.d_scale == nullptr || (has_four_bits && has_microscaled_output())),
      "with scales for blocks D has no maximum, and a scale for all of it only with 4 bits");
  if (!has_four_bits) return require_types(has_eight_bits(a.layout.type)), require_eight_bit_product();
  const bool is_short = c.layout.type == CUDA_R_16F || c.layout.type == CUDA_R_16BF;
  require_types(a.layout.type == CUDA_R_4F_E2M1 && b.layout.type == a.layout.type &&
                matmul.compute == CUBLAS_COMPUTE_32F && matmul.scale == CUDA_R_32F &&
                (is_short || c.layout.type == CUDA_R_32F) &&
                (!has_microscaled_output() || (is_short && d.layout.type == a.layout.type)));
  require_supported(
      a.by_rows && !b.by_rows && a.columns != 0 && !d.shape().empty() && best_alignment() == 16,
      "with 4-bit numbers, A must be transposed and B must not, and columns must be multiples of 16 bytes");
}

void Problem::require_scales() const {
  const bool has_scales = matmul.a_scale != nullptr || matmul.b_scale != nullptr || matmul.c_scale != nullptr;
  require_valid(!has_scales || has_eight_bits(a.layout.type) || a.layout.type == CUDA_R_4F_E2M1,
                "only 8-bit floating-point numbers have scales");
  const auto modes = std::minmax(matmul.a_scale_mode, matmul.b_scale_mode);
  require_valid((matmul.d_scale == nullptr && matmul.d_maximum == nullptr) || has_eight_bits(d.layout.type),
                "D has a scale or a maximum only if it has 8-bit floating-point numbers");
  require_valid(matmul.auxiliary_scale == nullptr && matmul.auxiliary_maximum == nullptr,
                "the auxiliary matrix has no scale or maximum");
  const bool has_blocks = modes.first >= CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F;
  require_valid(modes.first == modes.second || has_blocks, "the modes of A's and B's scales do not go together");
  require_supported(
      modes.first < CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F && (!has_blocks || capability() == 90) &&
          (matmul.c_scale_mode | matmul.d_scale_mode | matmul.auxiliary_scale_mode | matmul.d_out_scale_mode) == 0,
      "this card has no kernel for these modes of scaling");
}

Type Problem::bias_type() const {
  if (has_eight_bits(a.layout.type) || is_microscaled())
    return c.layout.type == CUDA_R_32F ? CUDA_R_16BF : c.layout.type;
  return d.layout.type == CUDA_R_8I ? CUDA_R_32F : d.layout.type;
}

uint32_t Problem::best_alignment() const {
  int64_t bytes = 16;
  for (const View* view : {&a, &b, &c, &d}) {
    const int64_t elements = std::gcd(view->run(), view->layout.leading);
    bytes = std::gcd(bytes, view->layout.type == CUDA_R_4F_E2M1 ? (elements % 2 == 0 ? elements / 2 : 1)
                                                                : elements * int64_t(size_of(view->layout.type)));
  }
  return uint32_t(bytes);
}

void Problem::require_epilogue() const {
  if (matmul.epilogue == CUBLASLT_EPILOGUE_DEFAULT) return;
  const uint32_t forward = matmul.epilogue & ~uint32_t{CUBLASLT_EPILOGUE_BIAS};
  const auto is_among = [](uint32_t epilogue, std::initializer_list<uint32_t> known) {
    return std::ranges::count(known, epilogue) != 0;
  };
  require_valid(matmul.epilogue == CUBLASLT_EPILOGUE_BIAS ||
                    is_among(forward, {CUBLASLT_EPILOGUE_RELU, CUBLASLT_EPILOGUE_RELU_AUX, CUBLASLT_EPILOGUE_GELU,
                                       CUBLASLT_EPILOGUE_GELU_AUX}) ||
                    is_among(matmul.epilogue,
                             {CUBLASLT_EPILOGUE_DRELU, CUBLASLT_EPILOGUE_DRELU_BGRAD, CUBLASLT_EPILOGUE_DGELU,
                              CUBLASLT_EPILOGUE_DGELU_BGRAD, CUBLASLT_EPILOGUE_BGRADA, CUBLASLT_EPILOGUE_BGRADB}),
                "the epilogue is unknown");
  require(!has_bias() || matmul.bias_type == -1 || Type(matmul.bias_type) == bias_type(),
          has_eight_bits(a.layout.type) ? CUBLAS_STATUS_NOT_SUPPORTED : CUBLAS_STATUS_INVALID_VALUE,
          "the bias's type does not go with D's");
  require_valid(
      !has_auxiliary() || has_mask() || matmul.auxiliary_type == -1 || Type(matmul.auxiliary_type) == c.layout.type,
      "the auxiliary matrix is not of C's type");
  require_supported(!is_complex(c.layout.type) && d.layout.type != CUDA_R_32I,
                    "an epilogue needs real floating-point numbers");
  require_supported(!is_transposed || (!has_bias() && !has_auxiliary()), "this epilogue needs D in column order");
  require_supported((!has(CUBLASLT_EPILOGUE_BGRADA) || !a.by_rows) && (!has(CUBLASLT_EPILOGUE_BGRADB) || b.by_rows),
                    "a gradient of the bias needs A as it is, or B transposed");
  if (!has_auxiliary() || matmul.auxiliary == nullptr) return;
  require_at_least("the auxiliary matrix's leading dimension", matmul.auxiliary_leading, d.rows);
  require_valid(!has_mask() || matmul.auxiliary_leading % 128 == 0,
                "the mask's leading dimension is no multiple of 128");
}

void Problem::require_epilogue_arrays() const {
  require_valid(!is_microscaled() || (matmul.a_scale != nullptr && matmul.b_scale != nullptr &&
                                      (matmul.d_out_scale != nullptr || !has_microscaled_output())),
                "the scales of a matrix's blocks are null");
  require_valid(has_bias() == (matmul.bias != nullptr),
                has_bias() ? "the bias is null" : "there is a bias, but the epilogue has none");
  const bool activates = (matmul.epilogue & ~uint32_t{CUBLASLT_EPILOGUE_BIAS | CUBLASLT_EPILOGUE_DEFAULT}) != 0;
  require_supported(!activates || has_auxiliary() == (matmul.auxiliary != nullptr),
                    "the auxiliary matrix and the epilogue do not go together");
}

}  // namespace drywarp::cublas
