#include "machine/scheduling/sleepers.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <filesystem>

#include "machine/scheduling/progress_reporter.h"

namespace drywarp::machine {
namespace {

std::atomic<size_t> sleepers = 0;
std::atomic<uint64_t> awakenings = 0;

// Zero if that cannot be found out.
size_t count_threads() {
  std::error_code error;
  size_t count = 0;
  for (std::filesystem::directory_iterator entry("/proc/self/task", error), end; entry != end; entry.increment(error))
    ++count;
  return error ? 0 : count;
}

bool has_handler(int signal) {
  if (signal == SIGINT && ProgressReporter::handles_interrupts()) return false;
  struct sigaction action = {};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

}  // namespace

Sleeper::Sleeper() { ++sleepers; }

Sleeper::~Sleeper() {
  --sleepers;
  ++awakenings;
}

std::optional<uint64_t> Sleeper::all_asleep(size_t workers) {
  const uint64_t seen = awakenings;
  if (count_threads() != workers + sleepers) return std::nullopt;
  if (std::ranges::any_of(std::array{SIGINT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2}, has_handler)) return std::nullopt;
  return seen;
}

}  // namespace drywarp::machine
