// Proves that all launches wait in loops for memory which nobody is left to change.
#pragma once

#include <chrono>
#include <list>

#include "machine/scheduling/job.h"

namespace drywarp::machine {

// When no cluster has finished for a while and the host sleeps, and shares no memory with other processes, each cluster
// is watched until all its lanes have gone round a wait loop in vain. That is done twice, since a cluster may have
// written just before the first watch reached it. Any movement calls the watch off. The dispatcher's lock guards all
// members.
class Watchdog {
 public:
  explicit Watchdog(std::chrono::seconds patience) : patience_(patience) {}

  // For ClusterTask::watch.
  uint64_t watch() const { return watch_; }
  void call_off();

  // Takes note of a task before it is handed back.
  void note(const ClusterTask& task);
  // Afterwards: whether none of the jobs can ever move again.
  bool finds_deadlock(const std::list<GridJob>& jobs, size_t workers);

 private:
  using Clock = std::chrono::steady_clock;

  void begin_watch();

  std::chrono::seconds patience_;
  std::optional<Clock::time_point> stalled_since_;
  std::optional<uint64_t> host_;  // see Sleeper::all_asleep
  uint64_t watches_ = 0;
  uint64_t watch_ = 0;
  bool is_second_watch_ = false;
  size_t stuck_ = 0;  // clusters, in this watch
};

}  // namespace drywarp::machine
