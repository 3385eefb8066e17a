// cuBLASLt's descriptors. A program may keep them on its stack, so each lies within NVIDIA's opaque structure.
#pragma once

#include "status.h"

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
  // These two only tune a card.
  int32_t multiprocessors = 0;
  int8_t fast_accumulation = 0;
};

template <class Descriptor, class Opaque>
Descriptor descriptor_at(const Opaque* opaque) {
  static_assert(sizeof(Descriptor) <= sizeof(Opaque));
  Descriptor descriptor{};
  std::memcpy(static_cast<void*>(&descriptor), &on_host(opaque, "a descriptor"), sizeof descriptor);
  return descriptor;
}

}  // namespace drywarp::cublas
