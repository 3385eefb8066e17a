#include "support/out_of_memory.h"

#include <fstream>
#include <optional>

namespace drywarp {
namespace {

std::optional<uint64_t> kills_in(const std::filesystem::path& counters) {
  std::ifstream file(counters);
  std::string name;
  for (uint64_t value = 0; file >> name >> value;) {
    if (name == "oom_kill") return value;
  }
  return std::nullopt;
}

}  // namespace

OutOfMemoryKills::OutOfMemoryKills(const std::filesystem::path& root) : counters_(root / "proc/vmstat") {
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // "4:memory:/PATH" in version 1 of control groups, and "0::/PATH" in version 2.
    const bool is_first_version = line.find(":memory:") != line.npos;
    if (!is_first_version && !line.starts_with("0::")) continue;
    const std::filesystem::path file = root / "sys/fs/cgroup" / (is_first_version ? "memory" : "") /
                                       line.substr(line.find('/') + 1) /
                                       (is_first_version ? "memory.oom_control" : "memory.events");
    if (kills_in(file)) counters_ = file;
  }
  at_start_ = kills_in(counters_).value_or(0);
}

bool OutOfMemoryKills::have_happened() const { return kills_in(counters_).value_or(0) > at_start_; }

}  // namespace drywarp
