#include "runtime/job_thread.h"

#include <thread>

namespace drywarp::runtime {

void JobThread::post(std::function<void()> job) {
  const std::scoped_lock lock(mutex_);
  if (!started_) std::thread(&JobThread::serve, this).detach();
  started_ = true;
  jobs_.push_back(std::move(job));
  posted_.notify_one();
}

void JobThread::serve() {
  for (;;) {
    std::unique_lock lock(mutex_);
    posted_.wait(lock, [this] { return !jobs_.empty(); });
    const std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
  }
}

}  // namespace drywarp::runtime
