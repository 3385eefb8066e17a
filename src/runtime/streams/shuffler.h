// Under --seed: holds back the tasks that are ready, and starts them one at a time in an order that the seed decides.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <random>
#include <vector>

#include "runtime/streams/job_thread.h"
#include "runtime/streams/work.h"

namespace drywarp::runtime {

// While the host waits and nothing runs, the set of ready tasks does not depend on timing, so a choice made then
// repeats. The other rules keep programs that poll from starving. All members may be called from any thread.
class Shuffler {
 public:
  Shuffler(uint64_t seed, std::function<void(const TaskPtr&)> start);

  void hold(TaskPtr task);
  // A task has ended, and all that it made ready is now held.
  void settle(const TaskPtr& task);
  // A running kernel polls, perhaps for a task that is held. One starts on the calling thread.
  void kernel_polls();

  enum class Host : uint8_t { issuing, waiting, polling };
  void note(Host activity);

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  [[noreturn]] void serve();
  std::optional<Clock::time_point> next_release() const;
  void release_one(Lock& lock);

  std::function<void(const TaskPtr&)> start_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::mt19937_64 random_;
  std::vector<TaskPtr> held_;  // in order of creation
  std::vector<TaskPtr> running_;
  Host host_ = Host::issuing;
  Clock::time_point host_since_;
  std::optional<Clock::time_point> host_function_since_;
  JobThread thread_;
};

}  // namespace drywarp::runtime
