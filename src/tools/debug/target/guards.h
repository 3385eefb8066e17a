// A breakpoint as PTX, so that compiled code tests its condition.
#pragma once

#include "debug_protocol/messages.h"
#include "ptx/ir/module.h"

namespace drywarp::debug {

// One line with a statement's mark, which is reached at least where the condition holds.
std::string guarded_mark(const ptx::Module& module, const Alarms::Break& breakpoint);

}  // namespace drywarp::debug
