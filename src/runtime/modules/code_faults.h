// Finds what would make a card refuse to load or link PTX, as opposed to what only drywarp cannot run.
#pragma once

#include <optional>
#include <string>

#include "fatbin/loaded_code.h"

namespace drywarp::runtime {

// The text for the program's error log, or nothing where a card would take the code. drywarp's own parser only raises
// the suspicion; the toolkit's assembler, if there is one, decides.
std::optional<std::string> find_code_fault(const fatbin::LoadedCode& code, const std::string& name, unsigned card_arch);

}  // namespace drywarp::runtime
