// Compiles a .cu argument with nvcc.
#pragma once

#include <filesystem>
#include <string>

namespace drywarp::cli {

struct Compiled {
  std::string warnings;
  std::string executable;  // its bytes
};

// With line information, for the card's architecture; from the cache where nothing has
// changed. The compiler's messages go to standard error, and a failure then throws Error.
Compiled compile(const std::filesystem::path& source, unsigned card_arch);

}  // namespace drywarp::cli
