// Turns the command's arguments into a request.
#pragma once

#include "compile/compiler.h"
#include "tool.h"

#include <optional>
#include <string>
#include <vector>

namespace drywarp::cli {

struct RunRequest {
  Settings settings;
  CompileOptions compile;
  bool logs_calls = false;
  std::string program;  // Or a .cu file.
  std::vector<std::string> arguments;
  std::unique_ptr<Tool> tool;  // Null for `run`.
};

// Does what `words` ask, if that is one of the commands about drywarp itself, and returns the exit status.
std::optional<int> run_utility_command(const std::vector<std::string>& words);

// `given` are the arguments after the command's own name. Options override the DRYWARP_* variables.
// Empty once it has answered --help or --version; throws Error on bad usage.
std::optional<RunRequest> parse_command_line(const std::vector<std::string>& given);

}  // namespace drywarp::cli
