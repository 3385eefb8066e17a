// What the descriptors of a product say, if a card can compute it: D = epilogue(alpha op(A) op(B) + beta C).
#pragma once

#include "view.h"

namespace drywarp::cublas {

inline bool has_eight_bits(Type type) { return type == CUDA_R_8F_E4M3 || type == CUDA_R_8F_E5M2; }

// Where D is in row order, this is the transposed problem, in which A and B have changed places.
struct Problem {
  Problem(cublasLtHandle_t handle, cublasLtMatmulDesc_t description, cublasLtMatrixLayout_t a_layout,
          cublasLtMatrixLayout_t b_layout, cublasLtMatrixLayout_t c_layout, cublasLtMatrixLayout_t d_layout);

  // Whether the epilogue has all the bits of that one.
  bool has(uint32_t part) const { return (matmul.epilogue & part) == part; }
  bool has_auxiliary() const { return has(CUBLASLT_EPILOGUE_RELU_AUX ^ CUBLASLT_EPILOGUE_RELU); }
  bool has_mask() const { return has(CUBLASLT_EPILOGUE_RELU_AUX) || has(CUBLASLT_EPILOGUE_DRELU); }
  bool sums_output() const { return has(CUBLASLT_EPILOGUE_DRELU_BGRAD ^ CUBLASLT_EPILOGUE_DRELU); }
  bool has_bias() const {
    return has(CUBLASLT_EPILOGUE_BIAS) || sums_output() || has(CUBLASLT_EPILOGUE_BGRADA) ||
           has(CUBLASLT_EPILOGUE_BGRADB);
  }
  // Whether A and B have a scale for each block of 16 or 32. D has too, if it is that narrow.
  bool is_microscaled() const {
    return matmul.a_scale_mode == CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3 ||
           matmul.a_scale_mode == CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0;
  }
  bool has_microscaled_output() const { return is_microscaled() && d.layout.type != c.layout.type; }
  Type bias_type() const;
  // In bytes: what the fastest kernel that these sizes allow needs of the four addresses.
  uint32_t best_alignment() const;

  // The arrays may be set after an algorithm has been chosen.
  void require_epilogue_arrays() const;

  Matmul matmul;
  View a, b, c, d;
  bool is_transposed = false;

 private:
  void require_product_types() const;
  void require_eight_bit_product() const;
  void require_microscaled_product() const;
  void require_scales() const;
  void require_epilogue() const;
};

}  // namespace drywarp::cublas
