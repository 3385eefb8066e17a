// The environment in which the command starts a program.
#pragma once

#include "support/file.h"

#include <optional>
#include <string>

namespace drywarp::cli {

// Leads a program's other tools to the virtual GPU: its nvidia-smi and nvcc, its driver to link against, and caches of
// their own.
class ChildEnvironment {
 public:
  // Kernels that are compiled for a tool have line information, and so another cache.
  explicit ChildEnvironment(bool is_observed);

 private:
  std::optional<TemporaryFolder> cache_;  // where the user's cannot be written
};

// Has the programs that are launched load one of the libraries in drywarp's own folder.
void preload(const std::string& library);

// Has them print their calls of CUDA.
void log_calls();

// The last step before the launch: what the command starts afterwards gets the virtual GPU.
void load_virtual_gpu_into_children();

}  // namespace drywarp::cli
