#include "runtime/scheduler.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "runtime/executor.h"

namespace drywarp::runtime {

Scheduler::Scheduler(std::optional<uint64_t> seed) {
  if (!seed) return;
  shuffle_.emplace().random.seed(*seed);
  std::thread(&Scheduler::release_in_random_order, this).detach();
}

TaskPtr Scheduler::submit(Executor& executor, Work work, std::span<const TaskPtr> predecessors) {
  auto task = std::make_shared<Task>(executor, std::move(work));
  {
    const std::scoped_lock lock(mutex_);
    for (const TaskPtr& predecessor : predecessors) link(predecessor, task);
    if (task->unfinished_predecessors_ != 0) return task;
  }
  run({task});
  return task;
}

void Scheduler::finish(const TaskPtr& task) {
  Tasks ready;
  complete(*task, ready);
  run(std::move(ready));
  settle(task);
}

void Scheduler::continue_with(const TaskPtr& task, Steps steps) {
  task->work = std::move(steps);
  run({task});
  settle(task);
}

bool Scheduler::is_done(const Task& task) {
  const std::scoped_lock lock(mutex_);
  return task.done();
}

void Scheduler::wait_for(Task& task, Task::State state) {
  // Small kernels end sooner than a sleeping thread can wake.
  if (task.state_ < state && !shuffle_) {
    const auto deadline = Task::Clock::now() + std::chrono::microseconds(30);
    while (task.state_ < state && Task::Clock::now() < deadline) std::this_thread::yield();
  }
  std::unique_lock lock(mutex_);
  while (task.state_ < state) {
    const Task::State seen = task.state_;
    ++task.waiting_threads_;
    ++waiting_threads_;
    if (shuffle_) shuffle_->changed.notify_one();
    progress_.wait(lock, [&] { return task.state_ != seen; });
  }
}

// A loop and not a recursion, because thousands of markers or small copies in a row all end at once.
void Scheduler::run(Tasks ready) {
  for (Tasks batch; !ready.empty(); batch.clear()) {
    batch.swap(ready);
    for (const TaskPtr& task : batch) {
      if (!hold_back(task)) start(task, ready);
    }
  }
}

void Scheduler::start(const TaskPtr& task, Tasks& ready) {
  if (std::holds_alternative<CallerTurn>(task->work)) {
    const std::scoped_lock lock(mutex_);
    advance(*task, Task::State::callers_turn);
  } else if (std::holds_alternative<Steps>(task->work)) {
    const TaskPtr step = task->executor_.next_step(std::get<Steps>(task->work));
    if (!step) return complete(*task, ready);
    const std::scoped_lock lock(mutex_);
    link(step, task);
    if (task->unfinished_predecessors_ == 0) ready.push_back(task);
  } else if (task->executor_.start(task)) {
    complete(*task, ready);
  }
}

// The markers behind a task end in the same instant. On a card that is nearly so, and programs rely on it: they wait
// for one stream and then read an event that was recorded in another.
void Scheduler::complete(Task& task, Tasks& ready) {
  if (std::holds_alternative<Marker>(task.work)) task.finish_time_ = Task::Clock::now();
  task.work = Marker{};
  Tasks markers;
  const auto end = [&](Task& ended) {
    advance(ended, Task::State::done);
    for (TaskPtr& successor : std::exchange(ended.successors_, {})) {
      if (--successor->unfinished_predecessors_ != 0) continue;
      (std::holds_alternative<Marker>(successor->work) ? markers : ready).push_back(std::move(successor));
    }
  };
  const std::scoped_lock lock(mutex_);
  end(task);
  for (size_t next = 0; next < markers.size(); ++next) {
    markers[next]->finish_time_ = Task::Clock::now();
    end(*markers[next]);
  }
}

void Scheduler::link(const TaskPtr& predecessor, const TaskPtr& task) {
  if (!predecessor || predecessor->done()) return;
  predecessor->successors_.push_back(task);
  ++task->unfinished_predecessors_;
}

void Scheduler::advance(Task& task, Task::State state) {
  task.state_.store(state, std::memory_order_release);
  if (task.waiting_threads_ == 0) return;
  waiting_threads_ -= std::exchange(task.waiting_threads_, 0);
  progress_.notify_all();
}

bool Scheduler::hold_back(const TaskPtr& task) {
  if (!shuffle_) return false;
  const Work& work = task->work;
  const bool is_visible = std::holds_alternative<KernelLaunch>(work) || std::holds_alternative<Copy>(work) ||
                          std::holds_alternative<Fill>(work) || std::holds_alternative<HostCall>(work);
  if (!is_visible) return false;
  const std::scoped_lock lock(mutex_);
  shuffle_->held.push_back(task);
  shuffle_->changed.notify_one();
  return true;
}

void Scheduler::settle(const TaskPtr& task) {
  if (!shuffle_) return;
  const std::scoped_lock lock(mutex_);
  if (std::erase(shuffle_->released, task) != 0) shuffle_->changed.notify_one();
}

// While the host waits and nothing runs, the set of ready tasks does not depend on timing, so a choice made then
// repeats. A host or a kernel that polls never gets there, and is served when patience runs out.
void Scheduler::release_in_random_order() {
  constexpr std::chrono::milliseconds patience(50);
  Shuffle& shuffle = *shuffle_;
  std::unique_lock lock(mutex_);
  for (;;) {
    shuffle.changed.wait(lock, [&] { return !shuffle.held.empty(); });
    const bool at_rest =
        shuffle.changed.wait_for(lock, patience, [&] { return waiting_threads_ != 0 && shuffle.released.empty(); });
    for (size_t count = at_rest ? 1 : shuffle.held.size(); count != 0; --count) {
      std::swap(shuffle.held[shuffle.random() % shuffle.held.size()], shuffle.held.back());
      const TaskPtr task = shuffle.released.emplace_back(std::move(shuffle.held.back()));
      shuffle.held.pop_back();
      lock.unlock();
      if (task->executor_.start(task)) finish(task);
      lock.lock();
    }
  }
}

}  // namespace drywarp::runtime
