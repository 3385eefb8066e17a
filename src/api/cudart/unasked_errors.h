// A launch with <<< >>> returns nothing, so a program that never asks for the last error misses its failure.
#pragma once

#include "runtime/status.h"

namespace drywarp::api {

void note_failed_launch(const runtime::CudaError& error, const std::string& symbol);
void note_error_was_asked_for();
// At the end of the process.
void warn_of_unasked_error();

}  // namespace drywarp::api
