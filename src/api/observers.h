// Chooses the process's observer, as the command has asked.
#pragma once

#include "runtime/observer.h"

namespace drywarp::api {

void install_observer_once();

}  // namespace drywarp::api
