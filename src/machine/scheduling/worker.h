// What one host thread does with a task.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <random>

#include "isa/memory/deferred_atomics.h"
#include "machine/scheduling/job.h"

namespace drywarp::machine {

class Worker {
 public:
  // A change in `changes` means that there may be something more urgent to do.
  Worker(const std::atomic<uint64_t>& changes, std::optional<uint64_t> seed);

  // Leaves in the task what is still to do, or why it cannot be done.
  void run(GridJob& job, ClusterTask& task, uint64_t changes_seen);

  // What another thread may read while it holds the dispatcher's lock.
  struct Status {
    const GridJob* job = nullptr;
    int core = -1;  // on which it began its task
    std::atomic<const Cluster*> cluster = nullptr;
    std::atomic<uint64_t> finished = 0;  // of the task's clusters
  } status;

 private:
  void run_catching_faults(GridJob& job, ClusterTask& task, uint64_t changes_seen);
  void run_clusters(GridJob& job, ClusterTask& task, uint64_t changes_seen);
  Progress run_patiently(uint64_t changes_seen);

  const std::atomic<uint64_t>& changes_;
  std::optional<std::mt19937_64> random_;
  std::unique_ptr<Cluster> cluster_;
  std::unique_ptr<Cluster> spare_;
  isa::DeferredAtomics deferred_;
  Progress progress_ = Progress::finished;
};

}  // namespace drywarp::machine
