// Which of NVIDIA's shared libraries drywarp stands in for, and which cannot work under it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace drywarp::loader {

// LD_PRELOAD cannot hold a path with a space, so it holds this bare name, and the auditor supplies the folder.
inline constexpr std::string_view library_name = "libdrywarp.so";
// The same holds for the libraries that `check` and --log-calls preload.
inline constexpr std::string_view library_prefix = "libdrywarp_";
inline constexpr std::string_view log_library_name = "libdrywarp_log.so";
// With the log, it holds the id of the command's process.
inline constexpr const char* logging_command_variable = "DRYWARP_LOGGING_COMMAND";
// A replacement that wraps the real library puts this before its own soname, to get what the program has asked for.
inline constexpr std::string_view real_library_mark = "real:";

// Each takes a library as a program asks for it: a name or a path.

bool is_replaced(std::string_view library);

// The path of its replacement: `prefix` and "cublas.13.so" for "/opt/libcublas.so.13.0.2". Without a version, the
// latest.
std::optional<std::string> find_replacement(std::string_view library, const std::string& prefix);

// For a library that needs a real driver, a phrase that names it and says so.
std::optional<std::string> why_unavailable(std::string_view library);

// Throws Error if the object has a copy of such a library linked into it.
void refuse_static_libraries(const char* path);

}  // namespace drywarp::loader
