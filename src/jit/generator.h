// The one function of the module that holds LLVM. The module is loaded only when there is something to compile.
#pragma once

#include <string>

#include "jit/plan/plan.h"

namespace drywarp::jit {

struct GeneratorOptions {
  std::string processor;    // LLVM's name for it; empty for the host's
  std::string dump_prefix;  // if not empty, each phase is written to a file that starts with it
};

}  // namespace drywarp::jit

// Leaves an object file in `object`. Throws an Error if it cannot.
extern "C" [[gnu::visibility("default")]] void drywarp_generate_code(const drywarp::jit::Plan& plan,
                                                                     const drywarp::jit::GeneratorOptions& options,
                                                                     std::string& object);
