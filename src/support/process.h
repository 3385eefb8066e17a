// Runs a tool from an argument vector, with no shell in between.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace drywarp {

struct ProcessResult {
  int status = 0;  // The exit status, or 128 plus the number of the fatal signal.
  std::string output;
  std::string errors;
  long peak_kilobytes = 0;  // of the tool, or of the largest process that it waited for
};

struct ProcessOptions {
  std::filesystem::path folder;          // The working folder; by default the caller's.
  std::vector<std::string> environment;  // NAME=VALUE entries that add to the caller's, or replace them.
  std::string input;
};

// Searches PATH for arguments[0] and waits for it; throws Error where it cannot start.
// The tool does not inherit the virtual GPU.
ProcessResult run_process(const std::vector<std::string>& arguments, const ProcessOptions& options = {});

// The form that exec takes; it points into `strings`.
std::vector<char*> null_terminated(const std::vector<std::string>& strings);

}  // namespace drywarp
