// Compiles a .cu argument with nvcc.
#pragma once

#include <filesystem>
#include <string>

namespace drywarp::cli {

// The bytes of the executable, with line information, for the card's architecture; from the cache where nothing has
// changed. The compiler's messages go to standard error, and a failure then throws Error.
std::string compile(const std::filesystem::path& source, unsigned card_arch);

}  // namespace drywarp::cli
