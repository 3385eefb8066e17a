// What the loader's hooks know of the logger.
#pragma once

#include <cstdint>
#include <string_view>

namespace drywarp::log {

// The logger is entered in the function's place, with its arguments and a pointer to this.
struct Callee {
  const char* name;
  uint64_t address;
};

inline constexpr std::string_view entry_name = "drywarp_log_call";

}  // namespace drywarp::log
