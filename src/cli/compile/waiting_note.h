// Tells a user at a terminal what a long wait is for.
#pragma once

#include "support/file.h"
#include "support/words.h"

#include <fmt/core.h>
#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace drywarp::cli {

// Writes a line after a few seconds of its life, and again at growing intervals.
class WaitingNote {
 public:
  explicit WaitingNote(std::string_view work) {
    if (isatty(STDERR_FILENO) != 0) thread_ = std::jthread(write_notes, printable(work));
  }

 private:
  static void write_notes(const std::stop_token& done, const std::string& work) {
    const auto start = std::chrono::steady_clock::now();
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any never;
    for (std::chrono::seconds due{4}; !never.wait_until(lock, done, start + due, [&] { return done.stop_requested(); });
         due *= 3)
      write_all(STDERR_FILENO, fmt::format("drywarp: {} s, still {}\n", due.count(), work));
  }

  std::jthread thread_;
};

}  // namespace drywarp::cli
