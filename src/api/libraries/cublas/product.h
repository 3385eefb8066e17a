// Which types a matrix product may mix.
#pragma once

#include "status.h"

namespace drywarp::cublas {

// That of alpha and beta. Fails unless a card can multiply matrices of types `a` and `b` into one of type `c`.
Type scale_type_of(cublasComputeType_t compute, Type a, Type b, Type c);

}  // namespace drywarp::cublas
