#include "machine/scheduling/watchdog.h"

#include <utility>

#include "machine/scheduling/sleepers.h"

namespace drywarp::machine {

void Watchdog::call_off() {
  stalled_since_.reset();
  watch_ = 0;
}

void Watchdog::begin_watch() {
  watch_ = ++watches_;
  stuck_ = 0;
}

void Watchdog::note(const ClusterTask& task) {
  if (task.finished > 0 || !task.suspended || task.verdict == Verdict::moves) return call_off();
  if (!stalled_since_) stalled_since_ = Clock::now();
  if (task.watch == watch_ && task.verdict == Verdict::stuck) ++stuck_;
}

bool Watchdog::finds_deadlock(const std::list<GridJob>& jobs, size_t workers) {
  if (watch_ == 0) {
    if (!stalled_since_ || Clock::now() - *stalled_since_ < patience_) return false;
    stalled_since_.reset();
    host_ = Sleeper::all_asleep(workers);
    is_second_watch_ = false;
    if (host_ && !jobs.front().grid().memory().is_shared_with_processes()) begin_watch();
    return false;
  }
  size_t resident = 0;
  for (const GridJob& job : jobs) {
    if (job.failure() || job.is_over() || job.can_start()) return false;
    resident += job.resident();
  }
  if (stuck_ < resident) return false;
  if (!std::exchange(is_second_watch_, true)) {
    begin_watch();
    return false;
  }
  call_off();
  return Sleeper::all_asleep(workers) == host_;
}

}  // namespace drywarp::machine
