// Writes a function's code as text that is close to PTX, for people who work on the passes.
#pragma once

#include <string>

#include "ptx/ir/control_flow.h"

namespace drywarp::ptx {

std::string print(const Instruction& instruction);
std::string print(const Code& code);

}  // namespace drywarp::ptx
