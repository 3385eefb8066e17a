// Where drywarp's own files and the CUDA toolkit's programs are.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace drywarp {

// The first word of the command line, as it was when the process started.
std::string_view program_name();

// The running executable, also where the dynamic loader was run in its place or it lies in the command's memory.
std::filesystem::path program_path();

// The executable or shared library that this code is linked into, and its folder.
std::filesystem::path own_file();
std::filesystem::path own_folder();

// The folder of drywarp's shared libraries, in the build folder or under a prefix.
std::filesystem::path library_folder();

// The first executable file called `name` in the folders of PATH.
std::optional<std::filesystem::path> find_on_path(std::string_view name);

// A program of the toolkit ("nvcc", "ptxas"): from $DRYWARP_CUDA_HOME if that is set; otherwise from the toolkit that
// drywarp was built with (for a wheel, NVIDIA's wheels beside it), from PATH, or from /usr/local/cuda.
std::optional<std::filesystem::path> find_cuda_tool(std::string_view name);

// The newest on PATH of those with a version in their name ("clang++-22"), or else the one without.
std::optional<std::filesystem::path> find_llvm_tool(std::string_view name);

// Text that changes when the file is replaced, for cache keys. It is cheap even for a large compiler.
std::string file_identity(const std::filesystem::path& path);

}  // namespace drywarp
