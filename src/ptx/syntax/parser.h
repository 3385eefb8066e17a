// Reads PTX text. Every function here throws an Error that starts with "name:line:column:" on malformed input.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ptx/ir/module.h"

namespace drywarp::ptx {

// Parses the units' declarations and links them: a visible definition answers the others' `.extern`.
Module parse_module(std::vector<Source> sources);

using RegisterNames = std::map<std::string, Register, std::less<>>;

// An instruction with a word that is not in the tables becomes Opcode::unknown, and is no error yet. `names`, if given,
// gets the registers that the body uses; of those with one name, that of the outermost scope.
Body parse_body(const Module& module, const Function& function, RegisterNames* names = nullptr);

}  // namespace drywarp::ptx
