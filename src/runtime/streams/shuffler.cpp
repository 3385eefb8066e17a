#include "runtime/streams/shuffler.h"

#include <algorithm>

#include "machine/scheduling/sleepers.h"
#include "runtime/streams/scheduler.h"

namespace drywarp::runtime {

Shuffler::Shuffler(uint64_t seed, std::function<void(const TaskPtr&)> start) : start_(std::move(start)), random_(seed) {
  thread_.post([this] { serve(); });
}

void Shuffler::hold(TaskPtr task) {
  const std::scoped_lock lock(mutex_);
  const auto place = std::ranges::upper_bound(held_, task->serial(), {}, &Task::serial);
  held_.insert(place, std::move(task));
  changed_.notify_one();
}

void Shuffler::settle(const TaskPtr& task) {
  const std::scoped_lock lock(mutex_);
  if (std::erase(running_, task) == 0) return;
  if (running_.empty()) host_function_since_.reset();
  changed_.notify_one();
}

void Shuffler::kernel_polls() {
  Lock lock(mutex_);
  if (host_ == Host::waiting && !held_.empty()) release_one(lock);
}

void Shuffler::note(Host activity) {
  const std::scoped_lock lock(mutex_);
  host_ = activity;
  host_since_ = Clock::now();
  changed_.notify_one();
}

void Shuffler::serve() {
  for (Lock lock(mutex_);;) {
    const std::optional<Clock::time_point> due = next_release();
    if (!due) {
      const machine::Sleeper sleeper;
      changed_.wait(lock);
    } else if (Clock::now() < *due) {
      changed_.wait_until(lock, *due);
    } else {
      release_one(lock);
    }
  }
}

std::optional<Shuffler::Clock::time_point> Shuffler::next_release() const {
  using namespace std::chrono_literals;
  if (held_.empty()) return std::nullopt;
  // A host that has gone quiet may be spinning on memory, and a host function may be waiting for another stream.
  if (host_ == Host::issuing) return host_since_ + 100ms;
  if (host_ == Host::polling || running_.empty()) return host_since_;
  if (host_function_since_) return *host_function_since_ + 1s;
  return std::nullopt;
}

void Shuffler::release_one(Lock& lock) {
  const auto chosen = held_.begin() + std::ptrdiff_t(random_() % held_.size());
  const TaskPtr task = running_.emplace_back(std::move(*chosen));
  held_.erase(chosen);
  if (std::holds_alternative<HostCall>(task->work)) host_function_since_ = Clock::now();
  lock.unlock();
  start_(task);
  lock.lock();
}

}  // namespace drywarp::runtime
