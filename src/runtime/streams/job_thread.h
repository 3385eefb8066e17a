// A thread that runs jobs one after another. It starts with the first job and lasts as long as the process.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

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

}  // namespace drywarp::runtime
