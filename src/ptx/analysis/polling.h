// Finds the loops that may be waiting for another thread, and so must give way soon.
#pragma once

#include <functional>
#include <vector>

#include "ptx/ir/control_flow.h"

namespace drywarp::ptx {

// Whether the instruction can observe other threads, or time, in the middle of a loop.
bool polls(const Instruction& instruction);

// Whether other threads may rely on the order of this load or store among the thread's others.
bool is_ordered(const Instruction& access);

// For each block, whether it is the latch of such a loop. A miss costs only time: every loop gives way in the end.
std::vector<bool> find_polling_loops(const Code& code, const std::function<bool(const Instruction&)>& call_polls);

}  // namespace drywarp::ptx
