// The driver API's error codes. Nearly all are the runtime's, by number and by text, under other names.
#pragma once

#include <driver_types.h>

namespace drywarp::runtime {

// The CUresult that the driver gives where the runtime gives `code`.
int driver_code(cudaError_t code);

// Null for what is no CUresult.
const char* driver_error_name(int code);
const char* driver_error_text(int code);

}  // namespace drywarp::runtime
