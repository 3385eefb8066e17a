// The statuses of cuSOLVER and cusolverMg.
#include <cusolverDn.h>

#include "replacement/replacement.h"

namespace {

const char* status_name(int status) {
#define STATUS(name) \
  case CUSOLVER_STATUS_##name: return "CUSOLVER_STATUS_" #name
  switch (status) {
    STATUS(NOT_INITIALIZED);
    STATUS(ALLOC_FAILED);
    STATUS(INVALID_VALUE);
    STATUS(EXECUTION_FAILED);
    STATUS(MATRIX_TYPE_NOT_SUPPORTED);
    STATUS(NOT_SUPPORTED);
    STATUS(IRS_PARAMS_NOT_INITIALIZED);
    STATUS(IRS_PARAMS_INVALID);
    STATUS(IRS_PARAMS_INVALID_PREC);
    STATUS(IRS_PARAMS_INVALID_REFINE);
    STATUS(IRS_INTERNAL_ERROR);
    STATUS(IRS_NOT_SUPPORTED);
    STATUS(IRS_NRHS_NOT_SUPPORTED_FOR_REFINE_GMRES);
    STATUS(IRS_INFOS_NOT_INITIALIZED);
    default: return "CUSOLVER_STATUS_INTERNAL_ERROR";
  }
#undef STATUS
}

}  // namespace

const drywarp::replacement::Statuses drywarp::replacement::statuses{
    .not_supported = CUSOLVER_STATUS_NOT_SUPPORTED,
    .not_initialized = CUSOLVER_STATUS_NOT_INITIALIZED,
    .invalid_value = CUSOLVER_STATUS_INVALID_VALUE,
    .out_of_memory = CUSOLVER_STATUS_ALLOC_FAILED,
    .execution_failed = CUSOLVER_STATUS_EXECUTION_FAILED,
    .name = status_name,
    .cannot_wait = CUSOLVER_STATUS_INTERNAL_ERROR};
