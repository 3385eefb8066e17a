// Which types a matrix product may mix.
#pragma once

#include "status.h"

namespace drywarp::cublas {

// That of alpha and beta. Fails unless a card can multiply matrices of types `a` and `b` into one of type `c`.
Type scale_type_of(cublasComputeType_t compute, Type a, Type b, Type c);

// Whether that product rounds its factors to TF32, unless one is a vector.
bool uses_tf32(cublasComputeType_t compute, Type a);

}  // namespace drywarp::cublas
