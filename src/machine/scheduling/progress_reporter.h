// Keeps the user informed: shows the progress of long work on a terminal, and says what Ctrl-C has interrupted.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

namespace drywarp::machine {

// The launch that has run for longest.
struct Activity {
  uint64_t launch = 0;  // counted from 1
  std::string grid;     // as Grid::describe gives it
  uint64_t blocks = 0;
  uint64_t finished_blocks = 0;
  std::string place;  // of one running warp; empty unless it was asked for and there is one
};

// A process has one, with a thread of its own, for the rest of its life. It takes SIGINT only from the default action,
// and ends the process by that action too.
class ProgressReporter {
 public:
  // Gives nothing while no kernel runs.
  using Look = std::function<std::optional<Activity>(bool with_place)>;

  // `mutex` is held around each call of `look`.
  ProgressReporter(std::mutex& mutex, Look look);

  // Clears the way for what the program prints next. The mutex must be held.
  void launch_ends() {
    if (is_shown_) show({});
  }

  static bool handles_interrupts();

 private:
  using Clock = std::chrono::steady_clock;

  void serve();
  void show_progress();
  void show(const std::string& status);
  void report_interruption();

  std::mutex& mutex_;
  Look look_;
  bool is_shown_ = false;
  uint64_t launch_ = 0;
  Clock::time_point launch_seen_;
  std::chrono::milliseconds busy_{0};
  std::chrono::seconds next_note_;
};

}  // namespace drywarp::machine
