// CUDA's log of failed calls, which says more than their statuses.
#pragma once

#include "runtime/status.h"

namespace drywarp::api {

// Notes the cause, if the error has one, and calls the program's callbacks.
void log_failure(const runtime::CudaError& error);

}  // namespace drywarp::api
