// Finds the loops that may be waiting for another thread, and so must give way soon.
#pragma once

#include <functional>
#include <vector>

#include "ptx/ir/control_flow.h"

namespace drywarp::isa {

// For each block, whether it is the latch of such a loop. A miss costs only time: every loop gives way in the end.
std::vector<bool> find_polling_loops(const ptx::Code& code,
                                     const std::function<bool(const ptx::Instruction&)>& call_polls);

}  // namespace drywarp::isa
