// Tests what control_flow.h and instruction.h promise, which every pass must keep.
#pragma once

#include <string_view>

#include "ptx/ir/control_flow.h"

namespace drywarp::ptx {

// Throws std::logic_error, with the name of the pass that ran last and the printed code. No input may cause that.
void verify(const Code& code, std::string_view pass);

}  // namespace drywarp::ptx
