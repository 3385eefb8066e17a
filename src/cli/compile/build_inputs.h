// Every file that a compiled program depends on: those that the compilers read, and those that they would have read in
// their place, had they existed.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

namespace drywarp::cli {

class BuildInputs {
 public:
  // What lies in `scratch` is the build's own.
  explicit BuildInputs(std::filesystem::path scratch) : scratch_(std::move(scratch)) {}

  // Ignores what is no file.
  void add_file(const std::filesystem::path& file);
  // A command, for its search paths, its libraries and the files that it names.
  void add_words(const std::vector<std::string>& words);
  // Those that a compiler's driver lists, and so with what variables and files of options add.
  void add_commands(std::string_view listing);
  // From a rule for make.
  void add_headers(std::string_view rule);
  // Takes the lines of the linker's --trace out of a command's output, and returns the rest.
  std::string take_from_linker(std::string_view output);

  std::set<std::filesystem::path> all() const;

 private:
  using Paths = std::set<std::filesystem::path>;

  std::filesystem::path scratch_;
  Paths files_, headers_, header_folders_, libraries_, library_folders_;
};

// The entries of the environment that a compiler or a linker reads, sorted.
std::set<std::string> variables_of_compilers();

}  // namespace drywarp::cli
