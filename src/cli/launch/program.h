// Finds the program that the user named, and makes sure that it can run on the virtual GPU.
#pragma once

#include <filesystem>
#include <string>

namespace drywarp::cli {

// A name without a slash is an executable of the working folder, or else of PATH. Throws an Error that says what the
// file is instead. A script or a program that does not use CUDA passes: its children may.
std::filesystem::path find_program(const std::string& name);

}  // namespace drywarp::cli
