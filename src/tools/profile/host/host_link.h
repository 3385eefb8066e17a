// What the recorder shares with libdrywarp_profiled.so, through which the program reads its clocks and marks its
// ranges.
#pragma once

#include <atomic>
#include <cstdint>

namespace drywarp::profile {

inline constexpr const char* host_library = "libdrywarp_profiled.so";

// Times are in nanoseconds, on the monotonic clock.
struct HostLink {
  std::atomic<int64_t> lag = 0;        // of the program's clocks behind the real ones
  std::atomic<int64_t> latest = 0;     // that the program has seen, and behind which its time cannot be set
  std::atomic<int64_t> cpu_start = 0;  // when clock() would have been zero; 0 while it is the real one
  // The code of the virtual GPU, which keeps real time.
  uintptr_t own_start = 0;
  uintptr_t own_end = 0;

  // A range that is pushed holds only its thread's work.
  uint64_t (*open_range)(const char* name, bool is_pushed) = nullptr;
  void (*close_range)(uint64_t id) = nullptr;
};

}  // namespace drywarp::profile

extern "C" [[gnu::visibility("default")]] drywarp::profile::HostLink drywarp_host_link;
