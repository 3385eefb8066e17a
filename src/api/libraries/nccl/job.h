// The work of collectives, sends and receives.
#pragma once

#include "communicator.h"

namespace drywarp::nccl {

// Waits for the other ranks.
void run_job(DeviceAccess& device, Communicator& communicator, const Job& job);

}  // namespace drywarp::nccl
