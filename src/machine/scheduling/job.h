// The clusters of one grid that are still to run: which start next, and which wait to go on.
#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <memory>

#include "machine/execution/cluster.h"

namespace drywarp::machine {

// A thread's share of a job. What it has not done when it hands the task back goes to the next thread.
struct ClusterTask {
  uint64_t first = 0;  // places in the order of starting
  uint64_t end = 0;
  std::unique_ptr<Cluster> suspended;  // comes before them
  uint64_t limit = 0;                  // further shares must start before this
  uint64_t finished = 0;
  std::chrono::steady_clock::time_point began = std::chrono::steady_clock::now();
  bool was_polling = false;
  uint64_t watch = 0;  // the watchdog's, or 0
  Verdict verdict = Verdict::open;
  bool is_deadlocked = false;  // see GridJob::condemn
  std::optional<Failure> failure;
};

// The dispatcher's lock guards all but `fresh_` and the constant members.
class GridJob {
 public:
  GridJob(Launch launch, uint64_t id, const AddressSpace& memory, Tiering& tiering, unsigned threads);

  const Grid& grid() const { return grid_; }
  // The rank in the grid of the cluster that is `order`-th to start.
  uint64_t rank_of(uint64_t order) const;

  bool has_task() const { return !failure_ && (!suspended_.empty() || can_start()); }
  // Nothing if running threads have just claimed the rest.
  std::optional<ClusterTask> take();
  // Gives a task that has run out another share, if it may have one. It needs no lock.
  bool claim(ClusterTask& task);
  void hand_back(ClusterTask task);

  void fail(const Failure& failure);
  const std::optional<Failure>& failure() const { return failure_; }
  bool is_over() const { return tasks_out_ == 0 && (failure_ || finished_ == count_); }

  bool can_start() const;
  uint64_t finished() const { return finished_; }
  size_t resident() const { return suspended_.size() + tasks_out_; }
  // Makes the next cluster that is handed back the subject of a report, and ends the job with it.
  void report_deadlock() { is_deadlocked_ = true; }

 private:
  bool is_shuffled() const { return !shuffle_.empty() || !last_shuffle_.empty(); }
  uint64_t window_end() const;
  uint64_t share_from(uint64_t first) const;
  std::string describe_wait(const Cluster& cluster) const;
  void warn_if_stalled(const ClusterTask& task);

  Grid grid_;
  uint64_t count_;
  uint64_t max_resident_;
  // Whether the clusters that have started are the grid's first, as on a card. That makes shares small.
  bool keeps_window_;
  unsigned shares_;
  uint64_t greatest_share_;
  std::vector<uint32_t> shuffle_;       // within each full window of clusters
  std::vector<uint32_t> last_shuffle_;  // within the rest

  std::atomic<uint64_t> fresh_ = 0;        // the first cluster that no task has had
  std::map<uint64_t, uint64_t> returned_;  // first and end of those that tasks did not start
  std::deque<std::unique_ptr<Cluster>> suspended_;
  bool resume_next_ = false;
  uint64_t finished_ = 0;
  unsigned tasks_out_ = 0;
  std::optional<Failure> failure_;
  std::optional<std::chrono::steady_clock::time_point> polling_since_;
  bool warned_ = false;
  bool is_deadlocked_ = false;
};

}  // namespace drywarp::machine
