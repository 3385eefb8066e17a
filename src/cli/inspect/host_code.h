// The host's side of a file: its runtime, its libraries, and what of that keeps drywarp from running it.
#pragma once

#include "inspect/report.h"

namespace drywarp::inspect {

// Sets the report's runtime and libraries, and adds to its obstacles.
void examine_host_code(Report& report);

}  // namespace drywarp::inspect
