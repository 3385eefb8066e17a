#include "runtime/streams/job_thread.h"

#include <pthread.h>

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

void JobThreads::post(std::function<void()> job, std::function<void()> then) {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) idle_.push_back(&threads_.emplace_back());
  JobThread* const thread = idle_.back();
  idle_.pop_back();
  thread->post([this, thread, job = std::move(job), then = std::move(then)] {
    job();
    {
      const std::scoped_lock again(mutex_);
      idle_.push_back(thread);
    }
    then();
  });
}

void JobThread::serve() {
  pthread_setname_np(pthread_self(), "drywarp-jobs");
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
