// For compilers that Python calls. python/drywarp_glue/native.py declares the same.
#include "../cudart/call.h"

#include "fatbin/loaded_code.h"
#include "support/source_files.h"

// NOLINTBEGIN(bugprone-reserved-identifier): libdrywarp.so exports only names like CUDA's.

DRYWARP_EXPORT cudaError_t __cudaDrywarpRememberPtx(const char* cubin, size_t size, const char* text) {
  return drywarp::api::call([&] { drywarp::fatbin::remember_ptx({cubin, size}, text); });
}

// The result lasts until the thread's next call.
DRYWARP_EXPORT const char* __cudaDrywarpKeepSource(const char* text) {
  thread_local std::string kept;
  kept = drywarp::keep_source(text, "kernel.cu");
  return kept.c_str();
}

// NOLINTEND(bugprone-reserved-identifier)
