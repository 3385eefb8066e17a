// The places for grids that run at once. A card has 128, and so the machine never has many to choose among.
#pragma once

#include <map>
#include <mutex>

#include "runtime/streams/work.h"

namespace drywarp::runtime {

// All members may be called from any thread.
class ResidentGrids {
 public:
  // False if the grid has to wait for a place.
  bool admit(const TaskPtr& task, int priority) {
    const std::scoped_lock lock(mutex_);
    if (free_places_ == 0) {
      waiting_.emplace(priority, task);
      return false;
    }
    --free_places_;
    return true;
  }

  // A grid has ended. Returns the one that takes its place, if any waits.
  TaskPtr pass_on() {
    const std::scoped_lock lock(mutex_);
    if (!waiting_.empty()) return std::move(waiting_.extract(waiting_.begin()).mapped());
    ++free_places_;
    return nullptr;
  }

 private:
  std::mutex mutex_;
  unsigned free_places_ = 128;
  std::multimap<int, TaskPtr> waiting_;  // the most urgent first, and among those the oldest
};

}  // namespace drywarp::runtime
