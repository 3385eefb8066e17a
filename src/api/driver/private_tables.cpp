// Only NVIDIA's own runtime and libraries ask for the driver's private tables, which drywarp does not imitate.
#include "functions.h"

#include "replacement/replacement.h"

#include <dlfcn.h>

// Weak, as every function is that drywarp lacks.
[[gnu::weak]] CUresult cuGetExportTable(const void** table, const CUuuid* /*id*/) {
  Dl_info caller{.dli_fname = "the program"};
  dladdr(__builtin_return_address(0), &caller);
  if (table != nullptr) *table = nullptr;
  // The compilers only ask, and do without.
  const std::string_view file = caller.dli_fname;
  if (file.find("/libnvJitLink.") != file.npos || file.find("/libnvrtc") != file.npos) return CUDA_ERROR_NOT_SUPPORTED;
  drywarp::replacement::services().report_internal_error(
      "cuGetExportTable is not supported, and '" + std::string(caller.dli_fname) +
      "' calls it\n"
      "  help: it may hold a copy of NVIDIA's runtime that is stripped or older than CUDA 12, or of another of its\n"
      "        libraries; link it with -cudart shared and their shared forms, or do not strip it");
  return CUDA_ERROR_NOT_SUPPORTED;
}
