#include "runtime/streams/scheduler.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "machine/scheduling/sleepers.h"
#include "runtime/observer.h"
#include "runtime/streams/executor.h"
#include "runtime/streams/shuffler.h"

namespace drywarp::runtime {

Scheduler::Scheduler(std::optional<uint64_t> seed) {
  if (!seed) return;
  shuffler_ = std::make_unique<Shuffler>(*seed, [this](const TaskPtr& task) {
    if (Observer* observer = Observer::get()) observer->task_started(*task);
    if (task->executor_.start(task)) finish(task);
  });
}

Scheduler::~Scheduler() = default;

TaskPtr Scheduler::submit(Executor& executor, Work work, std::span<const TaskPtr> predecessors, Origin origin) {
  auto task = std::make_shared<Task>(executor, std::move(work));
  if (Observer* observer = Observer::get())
    observer->task_submitted(*task, executor.device(), predecessors, origin.parent, origin.caller);
  {
    const std::scoped_lock lock(mutex_);
    task->serial_ = ++submitted_;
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
  if (shuffler_) shuffler_->settle(task);
}

void Scheduler::continue_with(const TaskPtr& task, Steps steps) {
  task->work = std::move(steps);
  run({task});
  if (shuffler_) shuffler_->settle(task);
}

bool Scheduler::is_done(Task& task) {
  const std::scoped_lock lock(mutex_);
  if (shuffler_ && !task.done() && waiting_threads_ == 0) shuffler_->note(Shuffler::Host::polling);
  if (task.done() && Observer::get() != nullptr) Observer::get()->host_saw(task);
  return task.done();
}

void Scheduler::wait(Task& task) {
  wait_for(task, Task::State::done);
  if (Observer* observer = Observer::get()) observer->host_saw(task);
}

void Scheduler::host_issues() {
  if (!shuffler_) return;
  const std::scoped_lock lock(mutex_);
  if (waiting_threads_ == 0) shuffler_->note(Shuffler::Host::issuing);
}

void Scheduler::hurry() {
  const std::scoped_lock lock(mutex_);
  if (shuffler_ && waiting_threads_ == 0) shuffler_->note(Shuffler::Host::polling);
}

std::function<void()> Scheduler::poll_listener() const {
  if (!shuffler_) return {};
  return [this] { shuffler_->kernel_polls(); };
}

void Scheduler::wait_for(Task& task, Task::State state) {
  // Small kernels end sooner than a sleeping thread can wake.
  if (task.state_ < state && !shuffler_) {
    const auto deadline = Task::Clock::now() + std::chrono::microseconds(30);
    while (task.state_ < state && Task::Clock::now() < deadline) std::this_thread::yield();
  }
  std::unique_lock lock(mutex_);
  while (task.state_ < state) {
    const Task::State seen = task.state_;
    ++task.waiting_threads_;
    ++waiting_threads_;
    if (shuffler_) shuffler_->note(Shuffler::Host::waiting);
    const machine::Sleeper sleeper;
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
  Observer* observer = Observer::get();
  if (observer != nullptr) observer->task_started(*task);
  if (std::holds_alternative<CallerTurn>(task->work)) {
    const std::scoped_lock lock(mutex_);
    advance(*task, Task::State::callers_turn);
  } else if (std::holds_alternative<Steps>(task->work)) {
    const TaskPtr step = task->executor_.next_step(*task);
    if (!step) return complete(*task, ready);
    if (observer != nullptr) observer->task_awaits(*task, *step);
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
    if (Observer* observer = Observer::get()) observer->task_finished(ended);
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
  if (shuffler_ && waiting_threads_ == 0) shuffler_->note(Shuffler::Host::issuing);
  progress_.notify_all();
}

bool Scheduler::hold_back(const TaskPtr& task) {
  if (!shuffler_) return false;
  const Work& work = task->work;
  const bool is_visible = std::holds_alternative<KernelLaunch>(work) || std::holds_alternative<Copy>(work) ||
                          std::holds_alternative<Fill>(work) || std::holds_alternative<HostCall>(work) ||
                          std::holds_alternative<LibraryWork>(work);
  if (!is_visible || waits_for_others(work)) return false;
  shuffler_->hold(task);
  return true;
}

}  // namespace drywarp::runtime
