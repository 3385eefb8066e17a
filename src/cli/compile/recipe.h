// The commands with which nvcc and clang turn sources into a program.
#pragma once

#include "compile/compiler.h"

#include <filesystem>
#include <string>
#include <vector>

namespace drywarp::cli {

using Words = std::vector<std::string>;

Words operator+(Words words, const Words& more);

// Splits the text as a shell would, but expands nothing. Throws an Error where a quotation is not closed.
void append_words(std::string_view text, Words& flags);

inline constexpr const char* how_to_get_nvcc =
    "it needs no GPU or driver. Install drywarp's wheel with its extra [nvcc], put CUDA 13's nvcc on PATH, or set "
    "DRYWARP_CUDA_HOME to its toolkit";

struct Compiler {
  std::filesystem::path path;
  bool is_clang = false;
  std::filesystem::path nvcc;  // Of the toolkit that it uses.

  // "nvcc", "clang", or a program's name or path. Throws an Error that says how to get it.
  static Compiler find(const std::string& name);
};

struct BuildRequest {
  Compiler compiler;
  std::vector<std::filesystem::path> sources;      // The first is the .cu argument.
  std::vector<std::filesystem::path> link_inputs;  // Objects and libraries.
  Words flags;
  unsigned card_arch = 0;
  std::filesystem::path library_headers;
  bool keeps_stages = false;

  // Only the compiler's complaints tell that a program needs these.
  bool is_relocatable = false;
  bool uses_openmp = false;

  BuildRequest(const std::filesystem::path& source, const CompileOptions& options, unsigned arch);
};

struct Recipe {
  std::vector<Words> commands;
  std::vector<std::filesystem::path> rules;  // For make: they list the headers.
  std::filesystem::path executable;
  std::filesystem::path stages;  // The folder of the first source's stages.
  unsigned arch = 0;
};

// Prepares the empty folder `scratch`, in which the commands will leave everything.
Recipe make_recipe(const BuildRequest& request, const std::filesystem::path& scratch);

}  // namespace drywarp::cli
