// A thread that runs jobs one after another. It starts with the first job and lasts as long as the process.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <vector>

namespace drywarp::runtime {

// Must never be destroyed once it has had a job.
class JobThread {
 public:
  void post(std::function<void()> job);

 private:
  [[noreturn]] void serve();

  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<std::function<void()>> jobs_;
  bool started_ = false;
};

// For jobs that may wait for each other: each gets a thread to itself. Must never be destroyed either.
class JobThreads {
 public:
  // The thread counts as free again when `then` starts, which must not wait.
  void post(std::function<void()> job, std::function<void()> then);

 private:
  std::mutex mutex_;
  std::deque<JobThread> threads_;
  std::vector<JobThread*> idle_;
};

}  // namespace drywarp::runtime
