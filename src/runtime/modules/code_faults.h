// Finds what would make a card refuse to load or link PTX, as opposed to what only drywarp cannot run.
#pragma once

#include <driver_types.h>
#include <optional>
#include <string>

#include "fatbin/loaded_code.h"

namespace drywarp::runtime {

struct CodeFault {
  std::string text;  // for the program's error log
  cudaError_t code = cudaErrorInvalidPtx;
};

// Nothing where a card would take the code. The toolkit's assembler decides, if there is one. Where the code is only a
// part of a link, it may use names that it does not define.
std::optional<CodeFault> find_code_fault(const fatbin::LoadedCode& code, const std::string& name, unsigned card_arch,
                                         bool is_whole);

}  // namespace drywarp::runtime
