// The functions that device code may call without defining them.
#pragma once

#include "machine/external_call.h"

namespace drywarp::runtime {

const machine::ExternalFunctions& external_functions();

// Those of NVIDIA's device runtime: launches, streams and queries from within kernels.
void add_device_runtime(machine::ExternalFunctions& functions);

}  // namespace drywarp::runtime
