// Gives the program's other threads their chance to race with one that has just waited for the device.
//
// A thread may tell another that its work is done by any means, and a plain store to a flag cannot be seen. So what one
// thread has waited for, all know as soon as its call returns. But until then it can have told nobody: the call is held
// back while other threads are on their way, and whatever they issue meanwhile is unordered beyond doubt.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <vector>

#include "check/races/timeline.h"

namespace drywarp::check {

// A process has at most one. Each member is about the calling thread.
class HostThreads {
 public:
  explicit HostThreads(Timeline& timeline) : timeline_(timeline) {}

  void call_begins();
  void launches();
  // The thread has seen the task done.
  void saw(const runtime::Task& task);
  // Returns whether the other threads have only now learned what this one saw.
  bool call_ends();

 private:
  struct Thread {
    std::atomic<int> calls = 0;  // under way, one within another
    std::atomic<uint64_t> launches = 0;
    bool keeps_news = false;
    uint64_t held_since = 0;  // counts holds, and is 0 outside one
  };

  Thread& self();
  void hold(Thread& thread);
  // These need the lock.
  bool may_hold();
  void list_threads();
  bool should_wait(const Thread& thread);

  Timeline& timeline_;
  std::atomic<int> arriving_ = 0;  // threads in their first call that may be waiting for the lock
  std::mutex mutex_;
  std::map<pid_t, Thread> threads_;  // that have called CUDA
  std::vector<pid_t> listed_;        // all of the program's
  uint64_t thread_count_ = 0;        // with drywarp's own, when they were listed
  uint64_t holds_ = 0;
  // Holds may take a second, and then a small share of the time that passes.
  static constexpr std::chrono::microseconds full_budget = std::chrono::seconds(1);
  std::chrono::nanoseconds budget_ = full_budget;
  std::chrono::steady_clock::time_point refilled_at_ = std::chrono::steady_clock::now();
};

}  // namespace drywarp::check
