// Tells whether the system has killed a process for want of memory, of which the process itself learns nothing.
#pragma once

#include <cstdint>
#include <filesystem>

namespace drywarp {

// Counts from its construction: the kills in this process's control group where that can be read, or else all.
class OutOfMemoryKills {
 public:
  // `root` holds proc and sys.
  explicit OutOfMemoryKills(const std::filesystem::path& root = "/");

  bool have_happened() const;

 private:
  std::filesystem::path counters_;
  uint64_t at_start_ = 0;
};

}  // namespace drywarp
