// The latest launches and copies, into which the debugger can go back and return.
#pragma once

#include "debug_target/replay.h"

namespace drywarp::debug {

class History {
 public:
  struct Entry {
    std::unique_ptr<Subject> subject;  // these two are null for a copy or a memset
    std::unique_ptr<Replay> replay;
    Journal transfer;
  };

  static constexpr size_t most_entries = 64;
  static constexpr size_t most_memory = size_t{256} << 20;  // besides that of the latest launch

  Replay& add_launch(std::unique_ptr<Subject> subject);
  void add_transfer(Journal journal) { entries_.push_back({.transfer = std::move(journal)}); }
  void forget() { entries_.clear(); }

  // The oldest first.
  std::deque<Entry>& entries() { return entries_; }
  // Throws an Error if it has been forgotten.
  Replay& find(uint64_t launch);

 private:
  std::deque<Entry> entries_;
};

// While it lives, memory is as it was at a point in the past, from which a replay of its own can go on.
class Detour {
 public:
  // The cluster must be the first of a segment that has begun, or is the next to.
  Detour(History& history, uint64_t launch, uint64_t cluster);
  Detour(const Detour&) = delete;
  Detour& operator=(const Detour&) = delete;
  ~Detour();

  Replay::Outcome run(Goal& goal, uint64_t limit);
  const Replay& replay() const { return *replay_; }

 private:
  const uint64_t cluster_;
  std::vector<Journal*> undone_;
  std::optional<Replay> replay_;
};

}  // namespace drywarp::debug
