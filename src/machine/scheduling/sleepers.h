// Knows when no thread of the host can do anything until a kernel ends.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace drywarp::machine {

// Lives while its thread waits for what only another thread of the process can bring about.
class Sleeper {
 public:
  Sleeper();
  Sleeper(const Sleeper&) = delete;
  Sleeper& operator=(const Sleeper&) = delete;
  ~Sleeper();

  // If all threads but so many workers are sleepers, and no signal handler could act for them: a number that changes
  // whenever one wakes.
  static std::optional<uint64_t> all_asleep(size_t workers);
};

}  // namespace drywarp::machine
