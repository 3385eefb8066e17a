// Compiles a .cu argument with nvcc or clang.
#pragma once

#include "tool.h"

#include "inspect/pipeline.h"

#include <filesystem>
#include <string>
#include <vector>

namespace drywarp::cli {

struct CompileOptions {
  std::string compiler = "nvcc";
  std::vector<std::string> flags;
  std::vector<std::filesystem::path> more_sources;
  bool were_given = false;  // on the command line

  // With DRYWARP_COMPILER and DRYWARP_FLAGS.
  static CompileOptions from_environment();
  // They set this object, which must stay where it is while they are used.
  std::vector<Option> options();
  // Throws an Error where they were given for a file that is not compiled.
  void require_unused(const std::string& file) const;
};

struct Compiled {
  std::string warnings;
  std::string executable;  // its bytes
};

// With line information, for the card's architecture; from the cache where nothing has changed. The compiler's messages
// go to standard error, and a failure then throws an Error with what hints there are. The program's `arguments` only
// serve those.
Compiled compile(const std::filesystem::path& source, const CompileOptions& options, unsigned card_arch,
                 const std::vector<std::string>& arguments);

// The same without the cache, and leaves each stage's file in `folder`. A source need not link to a program.
inspect::KeptBuild compile_in_stages(const std::filesystem::path& source, const CompileOptions& options,
                                     unsigned card_arch, const std::filesystem::path& folder);

}  // namespace drywarp::cli
