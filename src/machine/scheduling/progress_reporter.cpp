#include "machine/scheduling/progress_reporter.h"

#include <fmt/core.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <thread>
#include <utility>

#include "support/file.h"
#include "support/words.h"

namespace drywarp::machine {
namespace {

using namespace std::chrono_literals;

constexpr auto tick = 250ms;
constexpr auto status_delay = 2s;
constexpr auto first_note = 5s;

sem_t interrupted;
pid_t reporting_process = 0;

void die_by_interrupt() {
  std::signal(SIGINT, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, SIGINT);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  std::raise(SIGINT);
}

// The reporter ends the process much sooner, unless this very thread holds a lock that it needs.
void on_interrupt(int /*number*/) {
  if (getpid() == reporting_process && sem_post(&interrupted) == 0) {
    timespec patience{.tv_nsec = std::chrono::nanoseconds(300ms).count()};
    nanosleep(&patience, nullptr);
  }
  die_by_interrupt();
}

sighandler_t interrupt_handler() {
  struct sigaction action = {};
  sigaction(SIGINT, nullptr, &action);
  return action.sa_handler;
}

// False after a tick.
bool await_interrupt(bool ticks) {
  if (!ticks) return sem_wait(&interrupted) == 0;
  const std::chrono::nanoseconds end = std::chrono::steady_clock::now().time_since_epoch() + tick;
  const timespec deadline{end / 1s, (end % 1s).count()};
  return sem_clockwait(&interrupted, CLOCK_MONOTONIC, &deadline) == 0;
}

bool is_in_background() {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

bool can_move_cursor() {
  const char* terminal = std::getenv("TERM");
  return terminal == nullptr || std::string_view(terminal) != "dumb";
}

size_t terminal_width() {
  constexpr size_t usual_width = 80;
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : usual_width;
}

std::string share_done(const Activity& activity) {
  return fmt::format("{} of {} blocks done", activity.finished_blocks, activity.blocks);
}

}  // namespace

ProgressReporter::ProgressReporter(std::mutex& mutex, Look look)
    : mutex_(mutex), look_(std::move(look)), next_note_(first_note) {
  sem_init(&interrupted, 0, 0);
  reporting_process = getpid();
  std::thread(&ProgressReporter::serve, this).detach();
  if (interrupt_handler() == SIG_DFL) std::signal(SIGINT, on_interrupt);
}

bool ProgressReporter::handles_interrupts() { return interrupt_handler() == on_interrupt; }

void ProgressReporter::serve() {
  pthread_setname_np(pthread_self(), "drywarp-status");
  const bool has_terminal = isatty(STDERR_FILENO) != 0;
  while (!await_interrupt(has_terminal)) {
    if (has_terminal) show_progress();
  }
  report_interruption();
  die_by_interrupt();
}

// A long launch gets a line that changes. Between short ones the program may print at any time, so they get a plain
// note now and then.
void ProgressReporter::show_progress() {
  const std::scoped_lock lock(mutex_);
  const std::optional<Activity> activity = look_(false);
  if (!activity || is_in_background()) return;
  if (std::exchange(launch_, activity->launch) != activity->launch) launch_seen_ = Clock::now();
  const auto age = std::chrono::floor<std::chrono::seconds>(Clock::now() - launch_seen_ + tick);
  if (age >= status_delay && can_move_cursor()) {
    show(fmt::format("drywarp: {} s, {}: {}", age.count(), share_done(*activity), printable(activity->grid)));
  } else if (busy_ += tick; busy_ >= next_note_) {
    write_all(STDERR_FILENO, fmt::format("drywarp: still running: launch {}, {}: {}\n", activity->launch,
                                         share_done(*activity), printable(activity->grid)));
    next_note_ += std::min<std::chrono::seconds>(2 * next_note_, 1min);
  }
}

// The status stands below the cursor, which keeps a line that the program has begun.
void ProgressReporter::show(const std::string& status) {
  constexpr std::string_view down = "\033D", up = "\033M", save = "\0337", restore = "\0338", clear = "\r\033[K";
  write_all(STDERR_FILENO, fmt::format("{0}{1}{2}{0}{3}{4}{5}", down, up, save, clear,
                                       status.substr(0, terminal_width() - 1), restore));
  is_shown_ = !status.empty();
}

void ProgressReporter::report_interruption() {
  // The threads may be between two blocks.
  constexpr int tries = 20;
  std::optional<Activity> activity;
  std::unique_lock lock(mutex_);
  for (int i = 0; i < tries; ++i) {
    std::optional<Activity> now = look_(true);
    if (!now) break;
    activity = std::move(now);
    if (!activity->place.empty()) break;
    lock.unlock();
    std::this_thread::sleep_for(1ms);
    lock.lock();
  }
  if (!activity) return;
  launch_ends();
  write_all(STDERR_FILENO,
            printable_lines(fmt::format("{}drywarp: interrupted in {}, with {}\n{}",
                                        isatty(STDERR_FILENO) != 0 ? "\n" : "", activity->grid, share_done(*activity),
                                        activity->place.empty() ? "" : fmt::format("  --> {}\n", activity->place))));
}

}  // namespace drywarp::machine
