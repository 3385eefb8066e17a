#include "runtime/streams/job_thread.h"

#include <csignal>
#include <thread>

#include "machine/scheduling/sleepers.h"

namespace drywarp::runtime {

void JobThread::post(std::function<void()> job) {
  const std::scoped_lock lock(mutex_);
  if (!started_) std::thread(&JobThread::serve, this).detach();
  started_ = true;
  jobs_.push_back(std::move(job));
  posted_.notify_one();
}

void JobThread::serve() {
  // Signals that are sent to the process belong to the program's own threads.
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int synchronous : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT}) sigdelset(&blocked, synchronous);
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);

  for (;;) {
    std::unique_lock lock(mutex_);
    while (jobs_.empty()) {
      const machine::Sleeper sleeper;
      posted_.wait(lock);
    }
    const std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
  }
}

}  // namespace drywarp::runtime
