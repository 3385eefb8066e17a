// The command line.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace corank::cli {

struct Options {
  bool merges = false;
  std::vector<std::string> inputs;
  std::string output;
  std::vector<std::string> keys;
  std::optional<std::size_t> record_bytes;
  bool descending = false;
  bool raw = false;  // Whatever format the files seem to have.
  std::size_t device_bytes = SIZE_MAX;
  std::vector<int> devices{0};  // Empty for all.
  std::optional<std::string> temporary_folder;
  std::optional<bool> progress;
};

// Returns nothing where it has printed the help or the version.
std::optional<Options> parse_options(int argc, char** argv);

}  // namespace corank::cli
