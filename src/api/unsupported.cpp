// A weak definition of every function of cudart, for those that the folder cudart/ does not define.
#include "support/report.h"

#include <driver_types.h>

#include <atomic>
#include <string>

namespace drywarp::api {

// Sets the calling thread's last error.
int record_error(int code);

namespace {

[[gnu::noinline]] int refuse(std::string_view name, std::atomic_flag& was_reported) {
  // The user never wrote the suffix, which the headers add under a per-thread default stream.
  if (name.ends_with("_ptsz") || name.ends_with("_ptds")) name = name.substr(0, name.rfind('_'));
  if (!was_reported.test_and_set()) {
    report_failure(std::string(name) + " is not supported yet; it returns cudaErrorNotSupported");
  }
  return record_error(cudaErrorNotSupported);
}

}  // namespace
}  // namespace drywarp::api

#define CUDART_FUNCTION(name)                                       \
  extern "C" [[gnu::weak, gnu::visibility("default")]] int name() { \
    static std::atomic_flag was_reported;                           \
    return drywarp::api::refuse(#name, was_reported);               \
  }
#include "cudart_functions.inc"
#include "removed_functions.inc"
