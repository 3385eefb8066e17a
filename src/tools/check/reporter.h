// Sends each finding to the command when it first occurs, so that a crash loses none, and counts its repeats.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>

#include "check/options.h"

namespace drywarp::check {

// Hears of a finding at its first occurrence, on the thread that has made it.
using Listener = std::function<void(const Finding&)>;

// All members may be called from any thread.
class Reporter {
 public:
  // Occurrences with equal keys are one finding. The command folds further, by lines of source.
  struct Key {
    Kind kind;
    uint64_t first = 0;
    uint64_t second = 0;
    uint64_t variant = 0;

    friend auto operator<=>(const Key&, const Key&) = default;
  };
  using Count = std::atomic<uint64_t>;
  using Describe = std::function<Finding()>;

  explicit Reporter(Kinds wanted) : wanted_(wanted) {}

  // Counts one occurrence. `describe` runs only for the first, and need not set the kind. The count lives for ever.
  Count& report(const Key& key, const Describe& describe, const Listener& listener = {});
  // Unless `exact`, only those that have doubled, so that a long run sends few lines.
  void send_counts(bool exact);
  uint64_t occurrences();

 private:
  struct Tally {
    std::string id;  // empty until the finding has been sent
    Count count = 0;
    uint64_t sent = 1;
  };

  Kinds wanted_;
  std::mutex mutex_;
  std::map<Key, Tally> tallies_;
  uint64_t next_id_ = 0;
};

// For one thread: counts repeats without the reporter's lock.
class LocalReporter {
 public:
  explicit LocalReporter(Reporter& reporter, Listener listener = {})
      : reporter_(reporter), listener_(std::move(listener)) {}

  template <class Describe>
  void report(const Reporter::Key& key, const Describe& describe) {
    if (const auto known = counts_.find(key); known != counts_.end()) {
      known->second->fetch_add(1, std::memory_order_relaxed);
    } else {
      counts_.emplace(key, &reporter_.report(key, describe, listener_));
    }
  }

 private:
  Reporter& reporter_;
  Listener listener_;
  std::map<Reporter::Key, Reporter::Count*> counts_;
};

// "1 byte", "4,096 bytes"
std::string bytes_text(uint64_t count);

}  // namespace drywarp::check
