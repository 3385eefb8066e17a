// The entry points of libcuda.so.1.
#include "functions.h"

#include "replacement/replacement.h"
#include "replacement/signature.h"

namespace drywarp::replacement {

// Only a missing function is answered here.
const Statuses statuses{.not_supported = CUDA_ERROR_NOT_SUPPORTED,
                        .name = [](int) { return "CUDA_ERROR_NOT_SUPPORTED"; }};

namespace {

const api::DriverFunctions& driver() { return services().driver(); }

}  // namespace
}  // namespace drywarp::replacement

using drywarp::replacement::driver;

#define ENTRY(name, count) \
  CUresult name(PARAMETERS_OF(name, count)) { return driver().name(ARGUMENTS_OF(name, count)); }

#define TWIN(name, suffix, count)                                                               \
  extern "C" [[gnu::visibility("default")]] CUresult name##suffix(PARAMETERS_OF(name, count)) { \
    driver().set_per_thread_default(true);                                                      \
    const CUresult result = driver().name(ARGUMENTS_OF(name, count));                           \
    driver().set_per_thread_default(false);                                                     \
    return result;                                                                              \
  }

#include "driver_entries.inc"
