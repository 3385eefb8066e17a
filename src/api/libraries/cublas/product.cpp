#include "product.h"

namespace drywarp::cublas {

Type scale_type_of(cublasComputeType_t compute, Type a, Type b, Type c) {
  constexpr int compute_64f_emulated = 79;  // The headers of the first CUDA 13 lack it.
  require_types(a == b);
  const bool is_short = a == CUDA_R_16F || a == CUDA_R_16BF;
  switch (int(compute)) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC: require_types(a == CUDA_R_16F && c == a); return c;
    case CUBLAS_COMPUTE_32I:
    case CUBLAS_COMPUTE_32I_PEDANTIC: require_types(a == CUDA_R_8I && c == CUDA_R_32I); return c;
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC:
    case compute_64f_emulated: require_types(real_part_of(a) == CUDA_R_64F && c == a); return c;
    case CUBLAS_COMPUTE_32F:
    case CUBLAS_COMPUTE_32F_PEDANTIC:
    case CUBLAS_COMPUTE_32F_FAST_16F:
    case CUBLAS_COMPUTE_32F_FAST_16BF:
    case CUBLAS_COMPUTE_32F_FAST_TF32:
    case CUBLAS_COMPUTE_32F_EMULATED_16BFX9:
      require_types(c == CUDA_C_32F   ? a == c || a == CUDA_C_8I
                    : c == CUDA_R_32F ? a == c || a == CUDA_R_8I || is_short
                                      : a == c && is_short);
      return arithmetic_for(c);
    default: fail(CUBLAS_STATUS_NOT_SUPPORTED, "the compute type is unknown");
  }
}

bool uses_tf32(cublasComputeType_t compute, Type a) {
  return real_part_of(a) == CUDA_R_32F && compute >= CUBLAS_COMPUTE_32F_FAST_16F &&
         compute <= CUBLAS_COMPUTE_32F_FAST_TF32 && has_tf32();
}

}  // namespace drywarp::cublas
