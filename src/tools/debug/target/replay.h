// A position in a launch, which can move either way.
#pragma once

#include <chrono>

#include "debug_target/trace.h"

namespace drywarp::debug {

// Between two segments nothing is left of the threads, so global memory is all that a checkpoint needs.
struct Checkpoint {
  uint64_t cluster = 0;
  std::chrono::nanoseconds cost{};  // of running from here to the next
  Journal journal;                  // of that stretch
};

class Replay {
 public:
  enum class Outcome : uint8_t { stopped, failed, reached_limit };

  // Memory must be as it was before that cluster.
  Replay(Subject& subject, uint64_t cluster);
  ~Replay();

  // Goes no further than the start of the segment that has the cluster `limit`.
  Outcome run(Goal& goal, uint64_t limit);
  // Undoes everything from a checkpoint on that is not after the cluster's segment.
  void rewind(uint64_t cluster);
  void seek(Moment moment);
  // Frees all but the journals, once the launch has ended.
  void rest();

  Subject& subject() const { return subject_; }
  // The first of the segment that is under way, or else comes next.
  uint64_t cluster() const { return cluster_; }
  // Null between segments.
  const Trace* trace() const { return trace_.get(); }
  Moment moment() const { return trace_ ? trace_->moment() : Moment{subject_.info.id, cluster_, 0}; }
  std::vector<Checkpoint>& checkpoints() { return checkpoints_; }
  // That of the segment under way.
  Journal& pending() { return pending_; }

 private:
  class Scout;

  void undo_segment();
  void commit_segment(uint64_t end, std::chrono::nanoseconds cost);

  Subject& subject_;
  uint64_t cluster_;
  std::vector<Checkpoint> checkpoints_;
  Journal pending_;
  std::unique_ptr<Scout> scout_;
  std::unique_ptr<Trace> trace_;
};

// Runs a whole launch under the process's checker, notes its findings in the subject, and undoes it.
void check_in_advance(Subject& subject,
                      const std::function<std::shared_ptr<machine::GridObserver>(machine::Kernel&)>& observe,
                      const std::function<bool()>& is_interrupted);

}  // namespace drywarp::debug
