#include "machine/scheduling/idle_threads.h"

#include <cerrno>
#include <utility>

namespace drywarp::machine {

// Only speed depends on the cores, so a refusal is no error.
void IdleThreads::Thread::wake_away_from(const cpu_set_t& busy_cores) {
  if (pthread_getaffinity_np(id_, sizeof cores_, &cores_) == 0) {
    cpu_set_t others;
    CPU_XOR(&others, &cores_, &busy_cores);
    CPU_AND(&others, &others, &cores_);
    is_confined_ = CPU_COUNT(&others) != 0 && pthread_setaffinity_np(id_, sizeof others, &others) == 0;
  }
  wake();
}

void IdleThreads::sleep(Thread& self, std::unique_lock<std::mutex>& lock) {
  asleep_.push_back(&self);
  lock.unlock();
  while (sem_wait(&self.woken_) != 0 && errno == EINTR) continue;
  if (std::exchange(self.is_confined_, false)) pthread_setaffinity_np(self.id_, sizeof self.cores_, &self.cores_);
}

IdleThreads::Thread* IdleThreads::take() {
  if (asleep_.empty()) return nullptr;
  Thread* const thread = asleep_.back();
  asleep_.pop_back();
  return thread;
}

}  // namespace drywarp::machine
