// The half of `drywarp debug` that runs in the program's process.
#pragma once

#include "runtime/controller.h"

namespace drywarp::debug {

// Null unless the process runs under that command.
std::unique_ptr<runtime::Controller> make_controller();

}  // namespace drywarp::debug
