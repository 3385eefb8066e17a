// The driver API's declarations, and the table through which the replacement of libcuda.so.1 reaches the definitions.
#pragma once

// With this, cuda.h declares every version of a function under its symbol's name, and renames none.
#define __CUDA_API_VERSION_INTERNAL  // NOLINT(bugprone-reserved-identifier)
#pragma GCC visibility push(default)
#include <cuda.h>
extern "C" CUresult cuProfilerStart();
extern "C" CUresult cuProfilerStop();
#pragma GCC visibility pop

namespace drywarp::api {

struct DriverFunctions {
#define OWN(name) decltype(::name)* name;  // NOLINT(bugprone-macro-parentheses)
#define SAME(name, runtime_function) OWN(name)
#define ALIAS(name, driver_function) OWN(name)
#include "functions.def"
#undef OWN
#undef SAME
#undef ALIAS

  // Says whether stream 0 is the calling thread's own default stream from now on.
  void (*set_per_thread_default)(bool);
};

const DriverFunctions& driver_functions();

}  // namespace drywarp::api
