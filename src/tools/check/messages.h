// What the program's processes tell the command of their findings, and of what was checked.
#pragma once

#include <mutex>
#include <set>

#include "check/finding.h"
#include "support/mailbox.h"

namespace drywarp::check {

// `id` names a finding among those of all processes, and the calling one is its witness. False where no command
// listens.
bool send_finding(const std::string& id, Finding finding);
void send_count(const std::string& id, uint64_t count);

// Counts the work that a process checks. All members may be called from any thread.
class Coverage {
 public:
  Coverage();

  void count_launch(const std::string& symbol, bool is_checked);
  void count_library_call() { ++library_calls_; }

 private:
  std::atomic<uint64_t>& launches_;
  std::atomic<uint64_t>& unchecked_launches_;
  std::atomic<uint64_t>& library_calls_;
  std::mutex mutex_;
  std::set<std::string> kernels_;
};

struct Results {
  std::vector<Finding> findings;  // in the order in which they were first sent, each with its latest count
  std::set<std::string> kernels;  // the symbols of those that were launched
  uint64_t launches = 0;
  uint64_t unchecked_launches = 0;
  uint64_t library_calls = 0;
};

// Hears from every process that is started after its construction.
class Inbox {
 public:
  Inbox();
  Results read() const;

 private:
  Mailbox mailbox_;
  SharedCounter launches_;
  SharedCounter unchecked_launches_;
  SharedCounter library_calls_;
};

// For a place that one process tells another. The outermost calls give way until the text fits. It may be empty.
std::string encode_place(Place place, size_t longest);
Place decode_place(std::string_view text);

}  // namespace drywarp::check
