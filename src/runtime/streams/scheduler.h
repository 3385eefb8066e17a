// Starts each task when those before it are done. Streams, events, graphs and nested launches all come down to this.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "runtime/streams/work.h"

namespace drywarp::runtime {

class Executor;
class Shuffler;

// What an observer keeps about a task.
class TaskNote {
 public:
  virtual ~TaskNote() = default;
};

class Task {
 public:
  using Clock = std::chrono::steady_clock;

  Task(Executor& executor, Work initial) : work(std::move(initial)), executor_(executor) {}

  bool done() const { return state_.load(std::memory_order_acquire) == State::done; }
  uint64_t serial() const { return serial_; }
  Clock::time_point finish_time() const { return finish_time_; }

  Work work;  // belongs to whoever runs the task, and is dropped when it is done
  std::shared_ptr<TaskNote> note;

 private:
  friend class Scheduler;
  enum class State : uint8_t { waiting, callers_turn, done };

  Executor& executor_;
  std::atomic<State> state_ = State::waiting;
  uint64_t serial_ = 0;
  uint32_t unfinished_predecessors_ = 0;
  uint32_t waiting_threads_ = 0;
  std::vector<TaskPtr> successors_;
  Clock::time_point finish_time_;
};

// It has no thread: tasks are started by whoever submits them or finishes their predecessors. All members may be
// called from any thread.
class Scheduler {
 public:
  // With a seed, ready tasks go through a Shuffler.
  explicit Scheduler(std::optional<uint64_t> seed);
  ~Scheduler();

  // Null predecessors are ignored.
  TaskPtr submit(Executor& executor, Work work, std::span<const TaskPtr> predecessors, Origin origin);
  // For work that did not end within Executor::start, and for a CallerTurn.
  void finish(const TaskPtr& task);
  // Instead of finishing, the task goes on with these steps.
  void continue_with(const TaskPtr& task, Steps steps);

  // Unlike Task::done, it never sees only some of the tasks that end together.
  bool is_done(Task& task);
  void wait(Task& task);
  // For a wait that the program has not asked for, and so cannot rely on.
  void wait_unobserved(Task& task) { wait_for(task, Task::State::done); }
  void wait_for_turn(Task& task) { wait_for(task, Task::State::callers_turn); }

  // These matter only under a seed: the first comes before each piece of the program's work, the second lets go of the
  // work that is held back, and the third is for machine::Launch::polled.
  void host_issues();
  void hurry();
  std::function<void()> poll_listener() const;

 private:
  using Tasks = std::vector<TaskPtr>;

  void wait_for(Task& task, Task::State state);
  void run(Tasks ready);
  void start(const TaskPtr& task, Tasks& ready);
  void complete(Task& task, Tasks& ready);
  bool hold_back(const TaskPtr& task);

  // These need the lock.
  static void link(const TaskPtr& predecessor, const TaskPtr& task);
  void advance(Task& task, Task::State state);

  std::mutex mutex_;
  std::condition_variable progress_;
  uint32_t waiting_threads_ = 0;
  uint64_t submitted_ = 0;
  std::unique_ptr<Shuffler> shuffler_;
};

// Finishes a CallerTurn when it is fired, or else when it is dropped.
class Trigger {
 public:
  Trigger(Scheduler& scheduler, TaskPtr turn) : scheduler_(scheduler), turn_(std::move(turn)) {}
  Trigger(const Trigger&) = delete;
  Trigger& operator=(const Trigger&) = delete;
  ~Trigger() { fire(); }  // NOLINT(bugprone-exception-escape): a task's work is never valueless

  void fire() {
    if (turn_) scheduler_.finish(std::exchange(turn_, nullptr));
  }

 private:
  Scheduler& scheduler_;
  TaskPtr turn_;
};

}  // namespace drywarp::runtime
