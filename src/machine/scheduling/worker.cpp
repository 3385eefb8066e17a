#include "machine/scheduling/worker.h"

#include <fmt/core.h>

#include <utility>

#include "machine/execution/failures.h"
#include "machine/memory/signals.h"
#include "support/report.h"

namespace drywarp::machine {
namespace {

// A cluster keeps its thread for a few rounds of polling, since what it waits for is often running on another thread,
// and for many rounds of plain work, since every resident cluster takes room in the caches.
constexpr int patience = 256;
constexpr int polling_impatience = 32;

}  // namespace

Worker::Worker(const std::atomic<uint64_t>& changes, std::optional<uint64_t> seed) : changes_(changes) {
  if (seed) random_.emplace(*seed);
}

void Worker::run(GridJob& job, ClusterTask& task, uint64_t changes_seen) {
  run_catching_faults(job, task, changes_seen);
  status.cluster = nullptr;
  deferred_.flush();
}

void Worker::run_catching_faults(GridJob& job, ClusterTask& task, uint64_t changes_seen) {
  const Grid& grid = job.grid();
  try {
    progress_ = task.suspended ? Progress::gave_way : Progress::finished;
    if (task.suspended) spare_ = std::exchange(cluster_, std::move(task.suspended));
    if (!cluster_) cluster_ = spare_ ? std::move(spare_) : std::make_unique<Cluster>();

    cluster_->move_to(deferred_, random_ ? &*random_ : nullptr);
    const KernelFaultScope scope(grid.memory(), *cluster_);
    isa::FaultCatcher catcher;
    if (sigsetjmp(catcher.target, 0) != 0) {
      task.failure = explain_fault(grid, *cluster_, catcher.fault);
      if (cluster_->observer() != nullptr) cluster_->observer()->faulted(*cluster_, catcher.fault);
      return;
    }
    const bool is_watched = task.watch != 0 && progress_ != Progress::finished;
    if (is_watched) cluster_->join_watch(task.watch);
    run_clusters(job, task, changes_seen);
    if (is_watched) task.verdict = cluster_->take_verdict();
    if (progress_ == Progress::blocked) {
      task.failure = explain_deadlock(grid, *cluster_);
      if (cluster_->observer() != nullptr) cluster_->observer()->deadlocked(*cluster_);
    } else if (progress_ != Progress::finished) {
      if (task.is_deadlocked && cluster_->observer() != nullptr) cluster_->observer()->deadlocked(*cluster_);
      task.suspended = std::move(cluster_);
      task.was_polling = progress_ == Progress::polling;
      if (task.was_polling && grid.launch().observer) grid.launch().observer->polled();
    }
  } catch (const std::exception& error) {
    task.failure = {isa::FaultKind::unsupported, fmt::format("cannot run {}: {}", grid.describe(), message_of(error))};
    status.cluster = nullptr;
    cluster_.reset();
  }
}

// Not inlined, so that nothing it changes lives in the frame to which a fault jumps.
[[gnu::noinline]] void Worker::run_clusters(GridJob& job, ClusterTask& task, uint64_t changes_seen) {
  bool follows = false;  // the cluster's rank is the one before the next
  const auto has_more = [&] {
    if (task.first < task.end) return true;
    follows = false;
    return job.claim(task);
  };
  const bool cancels = job.grid().kernel().cancels_clusters();
  do {
    if (progress_ == Progress::finished && cancels) {
      const std::optional<uint64_t> rank = job.grid().claim_cluster(job.rank_of(task.first++));
      if (!rank) {
        ++task.finished;
        continue;
      }
      cluster_->start(job.grid(), *rank, task.first - 1);
    } else if (progress_ == Progress::finished) {
      if (!follows || !cluster_->start_next()) cluster_->start(job.grid(), job.rank_of(task.first), task.first);
      follows = !random_;
      ++task.first;
    }
    status.cluster.store(cluster_.get(), std::memory_order_release);
    progress_ = run_patiently(changes_seen);
    if (progress_ != Progress::finished) return;
    status.finished.store(++task.finished, std::memory_order_relaxed);
  } while (changes_.load(std::memory_order_relaxed) == changes_seen && has_more());
}

inline Progress Worker::run_patiently(uint64_t changes_seen) {
  for (int impatience = 0;;) {
    const Progress progress = cluster_->run();
    if (progress == Progress::finished || progress == Progress::blocked) return progress;
    impatience += progress == Progress::polling ? polling_impatience : 1;
    if (impatience >= patience || changes_.load(std::memory_order_relaxed) != changes_seen) return progress;
  }
}

}  // namespace drywarp::machine
