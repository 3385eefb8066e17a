// How libdrywarp_io.so, which `check` preloads, tells of the buffers that the program hands to the system.
#pragma once

#include <cstddef>

namespace drywarp::check {

// Called before each call, and after it. `writes` says that the system writes to the buffer.
using SystemCallListener = void (*)(const void* buffer, size_t size, bool writes, bool begins);

// A variable of that type.
inline constexpr const char* system_call_listener_name = "drywarp_system_call_listener";

}  // namespace drywarp::check
