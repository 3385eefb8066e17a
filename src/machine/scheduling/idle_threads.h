// The dispatcher's threads while they sleep, and the choice of where they wake.
#pragma once

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

#include <deque>
#include <mutex>
#include <vector>

namespace drywarp::machine {

// All members need the dispatcher's lock.
class IdleThreads {
 public:
  // A sleeping thread. Whoever has taken it wakes it once, with or without the lock.
  class Thread {
   public:
    Thread() { sem_init(&woken_, 0, 0); }
    Thread(const Thread&) = delete;
    Thread& operator=(const Thread&) = delete;
    ~Thread() { sem_destroy(&woken_); }

    void wake() { sem_post(&woken_); }
    // While the launching thread still holds its core, Linux finds none idle and may queue this thread behind one that
    // has just begun its share, for milliseconds. It is kept off the busy cores only until it runs.
    void wake_away_from(const cpu_set_t& busy_cores);

   private:
    friend class IdleThreads;

    sem_t woken_{};
    pthread_t id_ = pthread_self();
    cpu_set_t cores_{};  // that it may use
    bool is_confined_ = false;
  };

  // Makes the calling thread one of them.
  Thread& enrol() { return threads_.emplace_back(); }
  // Returns without the lock, once the calling thread has been woken.
  void sleep(Thread& self, std::unique_lock<std::mutex>& lock);
  // The one that fell asleep last, whose caches are the warmest; or null.
  Thread* take();

 private:
  std::deque<Thread> threads_;
  std::vector<Thread*> asleep_;
};

}  // namespace drywarp::machine
