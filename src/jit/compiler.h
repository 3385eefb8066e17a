// The just-in-time compiler, as the machine sees it.
#pragma once

#include <filesystem>
#include <memory>

#include "machine/compiled_routine.h"

namespace drywarp::jit {

// `folder` holds the code generator, libdrywarp_jit.so. Two variables of the environment help to test and tune it:
// DRYWARP_JIT_PROCESSOR names a processor to compile for in the host's place, such as x86-64-v3, and DRYWARP_JIT_DUMP
// a folder that gets the IR and the object file of everything that is compiled.
std::unique_ptr<machine::Compiler> make_compiler(const std::filesystem::path& folder);

}  // namespace drywarp::jit
