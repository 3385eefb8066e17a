// The just-in-time compiler, as the machine sees it.
#pragma once

#include <filesystem>
#include <memory>

#include "machine/program/compiled_routine.h"

namespace drywarp::jit {

// `folder` holds LLVM's code generator, libdrywarp_jit.so. Three variables of the environment help to test and tune:
// DRYWARP_JIT_PROCESSOR names a processor for LLVM to compile for in the host's place, such as x86-64-v3;
// DRYWARP_JIT_DUMP a folder that gets the IR and the code of everything that is compiled; and DRYWARP_JIT_BASELINE, if
// it is not empty, has the baseline compiler stand in for LLVM.
std::unique_ptr<machine::Compiler> make_compiler(const std::filesystem::path& folder);

}  // namespace drywarp::jit
