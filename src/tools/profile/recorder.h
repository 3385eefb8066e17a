// The profiler's side within the program's process.
#pragma once

#include <memory>

#include "runtime/observer.h"

namespace drywarp::profile {

// Null unless `drywarp profile` has started the program.
std::unique_ptr<runtime::Observer> make_recorder();

}  // namespace drywarp::profile
