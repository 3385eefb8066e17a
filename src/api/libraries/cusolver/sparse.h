// What the files of the sparse API share.
#pragma once

#include "call.h"

namespace drywarp::cusolver {

// Fails unless the matrix is of the general type.
int index_base_of(cusparseMatDescr_t descriptor);

}  // namespace drywarp::cusolver
