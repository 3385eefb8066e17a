// Only NVIDIA's own runtime and libraries ask for the driver's private tables, which drywarp does not imitate.
#include "functions.h"

#include "replacement/replacement.h"

#include <dlfcn.h>

// Weak, as every function is that drywarp lacks.
[[gnu::weak]] CUresult cuGetExportTable(const void** table, const CUuuid* /*id*/) {
  Dl_info caller{.dli_fname = "the program"};
  dladdr(__builtin_return_address(0), &caller);
  drywarp::replacement::services().report_shortcoming(
      "cuGetExportTable is not supported, and '" + std::string(caller.dli_fname) +
      "' calls it\n"
      "  help: it may hold a copy of NVIDIA's runtime that is stripped or older than CUDA 12, or of another of its\n"
      "        libraries; link it with -cudart shared and their shared forms, or do not strip it");
  if (table != nullptr) *table = nullptr;
  return CUDA_ERROR_NOT_SUPPORTED;
}
