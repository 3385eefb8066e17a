// Reads PTX text. Every function here throws an Error that starts with "name:line:column:" on malformed input.
#pragma once

#include <vector>

#include "ptx/ir/module.h"

namespace drywarp::ptx {

// Parses the units' declarations and links them: a visible definition answers the others' `.extern`.
Module parse_module(std::vector<Source> sources);

// An instruction with a word that is not in the tables becomes Opcode::unknown, and is no error yet.
Body parse_body(const Module& module, const Function& function);

}  // namespace drywarp::ptx
