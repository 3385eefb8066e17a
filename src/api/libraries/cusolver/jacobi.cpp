#include "jacobi.h"

namespace drywarp::cusolver {
namespace {

struct JacobiSettings {
  int sweeps = 0;
};

Handles<JacobiSettings> jacobi_settings("params", CUSOLVER_STATUS_INVALID_VALUE);

}  // namespace

void use_jacobi_settings(const Call& c) { jacobi_settings[c.params].sweeps = c.n > 1 ? 1 : 0; }

}  // namespace drywarp::cusolver

using namespace drywarp::cusolver;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of names, and types.
#define JACOBI_SETTER(name, setting, Value)                                              \
  cusolverStatus_t cusolverDnX##name##Set##setting(name##Info_t info, Value /*value*/) { \
    return call(__func__, [&] { jacobi_settings[info]; });                               \
  }
#define JACOBI_FUNCTIONS(Name, name)                                                                                \
  cusolverStatus_t cusolverDnCreate##Name##Info(name##Info_t* info) {                                               \
    return call(__func__, [&] { jacobi_settings.create(info); });                                                   \
  }                                                                                                                 \
  cusolverStatus_t cusolverDnDestroy##Name##Info(name##Info_t info) {                                               \
    return call(__func__, [&] {                                                                                     \
      if (info != nullptr) jacobi_settings.destroy(info);                                                           \
    });                                                                                                             \
  }                                                                                                                 \
  cusolverStatus_t cusolverDnX##name##GetResidual(cusolverDnHandle_t handle, name##Info_t info, double* residual) { \
    return call(__func__, [&] { handle_of(handle), jacobi_settings[info], on_host(residual, "residual") = 0; });    \
  }                                                                                                                 \
  cusolverStatus_t cusolverDnX##name##GetSweeps(cusolverDnHandle_t handle, name##Info_t info, int* sweeps) {        \
    return call(__func__,                                                                                           \
                [&] { handle_of(handle), on_host(sweeps, "executed_sweeps") = jacobi_settings[info].sweeps; });     \
  }                                                                                                                 \
  JACOBI_SETTER(name, Tolerance, double) JACOBI_SETTER(name, MaxSweeps, int) JACOBI_SETTER(name, SortEig, int)
// NOLINTEND(bugprone-macro-parentheses)

JACOBI_FUNCTIONS(Syevj, syevj)
JACOBI_FUNCTIONS(Gesvdj, gesvdj)
