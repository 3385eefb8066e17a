// cuBLASLt's descriptors. A program may keep them on its stack, so each lies within NVIDIA's opaque structure.
#pragma once

#include "../status.h"

#include <cstring>

namespace drywarp::cublas {

struct Layout {
  Type type;
  cublasLtOrder_t order = CUBLASLT_ORDER_COL;
  uint64_t rows, columns;
  int64_t leading;
  int32_t batches = 1;
  uint32_t batch_mode = CUBLASLT_BATCH_MODE_STRIDED;
  int64_t stride = 0;
  int64_t plane_offset = 0;  // in bytes, from the real parts to the imaginary ones
};

struct Matmul {
  cublasComputeType_t compute;
  Type scale;
  cublasLtPointerMode_t pointer_mode = CUBLASLT_POINTER_MODE_HOST;
  cublasOperation_t transa = CUBLAS_OP_N, transb = CUBLAS_OP_N, transc = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
  int64_t bias_stride = 0;
  int32_t bias_type = -1;  // that of D
  void* auxiliary = nullptr;
  int64_t auxiliary_leading = 0;
  int64_t auxiliary_stride = 0;
  int32_t auxiliary_type = -1;
  cublasFillMode_t fill = CUBLAS_FILL_MODE_FULL;
  int64_t alpha_stride = 0;
  const float *a_scale = nullptr, *b_scale = nullptr, *c_scale = nullptr, *d_scale = nullptr;
  const float *auxiliary_scale = nullptr, *d_out_scale = nullptr;
  float *d_maximum = nullptr, *auxiliary_maximum = nullptr;
  int32_t a_scale_mode = 0, b_scale_mode = 0, c_scale_mode = 0, d_scale_mode = 0;
  int32_t auxiliary_scale_mode = 0, d_out_scale_mode = 0;
  // These only tune a card.
  const void* emulation = nullptr;
  int32_t multiprocessors = 0;
  int8_t fast_accumulation = 0;
};

struct Transform {
  Type scale;
  cublasLtPointerMode_t pointer_mode = CUBLASLT_POINTER_MODE_HOST;
  cublasOperation_t transa = CUBLAS_OP_N, transb = CUBLAS_OP_N;
};

// Only the alignments matter here.
struct Preference {
  uint32_t search = CUBLASLT_SEARCH_BEST_FIT;
  uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK;
  uint64_t workspace = 0;
  uint32_t align_a = 256, align_b = 256, align_c = 256, align_d = 256;
  float waves = 0;
  uint64_t implementations = UINT64_MAX;
};

// Likewise.
struct Algorithm {
  int32_t id = 0;
  uint32_t tile = 0, split = 1, reduction = 0, swizzling = 0, custom = 0, stages = 0;
  uint16_t inner_shape = 0, cluster_shape = 0;
  uint32_t alignment = 1;  // that the program has promised
};

// It has no state, and a cublasHandle_t may stand in for one.
inline void require_light_handle(cublasLtHandle_t handle) {
  require(handle != nullptr, CUBLAS_STATUS_NOT_INITIALIZED, "`lightHandle` is null");
}

template <class Descriptor, class Opaque>
Descriptor descriptor_at(const Opaque* opaque) {
  static_assert(sizeof(Descriptor) <= sizeof(Opaque));
  Descriptor descriptor{};
  std::memcpy(static_cast<void*>(&descriptor), &on_host(opaque, "a descriptor"), sizeof descriptor);
  return descriptor;
}

}  // namespace drywarp::cublas
