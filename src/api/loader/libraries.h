// NVIDIA's shared libraries that talk to the driver, and what a program gets in their place.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace drywarp::loader {

// LD_PRELOAD cannot hold a path with a space, so it holds this bare name, and the auditor supplies the folder.
inline constexpr std::string_view library_name = "libdrywarp.so";
// The same holds for the libraries that `check` and --log-calls preload.
inline constexpr std::string_view library_prefix = "libdrywarp_";
inline constexpr std::string_view log_library_name = "libdrywarp_log.so";
inline constexpr std::string_view stand_in_name = "libdrywarp_stand_in.so";
// With the log, it holds the id of the command's process.
inline constexpr const char* logging_command_variable = "DRYWARP_LOGGING_COMMAND";
// A replacement that wraps the real library puts this before its own soname, to get what the program has asked for.
inline constexpr std::string_view real_library_mark = "real:";

struct NvidiaLibrary {
  enum class Role : uint8_t {
    computes,  // A call of a function that drywarp lacks fails the run.
    optional,  // It often fails on machines with a card too, and programs do without: such a call gets a warning.
    queried,   // Its status for "not supported" is an ordinary answer.
    compiler,  // It needs no card, so the real one is used, through drywarp's wrapper if there is one.
  };

  std::string_view title;
  std::string_view stems;   // "cudnn" for libcudnn.so.9; several have spaces between them.
  std::string_view prefix;  // Of its functions' names.
  int not_supported;
  Role role = Role::computes;
};

// Null for any other function's name.
const NvidiaLibrary* library_of_function(std::string_view name);

// Each of the rest takes a library as a program asks for it: a name or a path.

// Null for any other, such as a user's own libcufft_utils.so.
const NvidiaLibrary* find_nvidia_library(std::string_view library);

// Whether libdrywarp.so itself takes its place.
bool is_replaced(std::string_view library);

// The path of its replacement: `prefix` and "cublas.13.so" for "/opt/libcublas.so.13.0.2". Without a version, the
// latest.
std::optional<std::string> find_replacement(std::string_view library, const std::string& prefix);

// Whether the stand-in takes its place, which loads and has next to no functions.
bool has_stand_in(std::string_view library, const std::string& prefix);

// For one that has a stand-in: whether it is the soname of a library of which other versions are replaced.
bool is_other_version(std::string_view library, const std::string& prefix);

// Whether it is a version of the CUDA runtime that no program can have under drywarp.
bool is_unsupported_runtime(std::string_view library, const std::string& prefix);

}  // namespace drywarp::loader
