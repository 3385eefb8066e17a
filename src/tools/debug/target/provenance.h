// Answers `why`: finds the last writes of some bytes, and the loads from which their values came.
#pragma once

#include "debug_target/history.h"
#include "runtime/memory/memory.h"

namespace drywarp::debug {

// Leaves the program as it was. `memory` only serves to name the loads.
std::vector<Write> explain(History& history, const runtime::Memory& memory, const Why& question);

}  // namespace drywarp::debug
