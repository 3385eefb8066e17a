// Findings about the program's calls of the runtime: those that fail, and allocations that none frees.
#pragma once

#include "check/context.h"
#include "runtime/status.h"

namespace drywarp::check {

// On the calling thread.
void check_failed_call(Process& process, const runtime::CudaError& error);
void check_failed_library_call(Process& process, std::string_view function, std::string_view status,
                               const runtime::CudaError& error);

// For one device that is about to be reset, or for all at the end.
void check_leaks(Process& process, std::optional<unsigned> device);

}  // namespace drywarp::check
