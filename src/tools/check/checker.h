// The observer behind `drywarp check`.
#pragma once

#include "runtime/observer.h"

namespace drywarp::check {

// Null unless the process runs under that command.
std::unique_ptr<runtime::Observer> make_checker();

}  // namespace drywarp::check
