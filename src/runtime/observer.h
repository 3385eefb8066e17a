// Where checkers and counters plug into the runtime.
#pragma once

#include <optional>

#include "machine/external_call.h"
#include "machine/launch.h"
#include "machine/observer.h"
#include "runtime/status.h"
#include "runtime/streams/library_run.h"
#include "runtime/streams/scheduler.h"

namespace drywarp::runtime {

class Stream;

// A process has at most one, which is never destroyed. Members are called from any thread, some under the runtime's
// locks: none may call the scheduler or a stream, and only `call_ends` may wait.
class Observer : public machine::Observer {
 public:
  // Null without one.
  static Observer* get() { return installed_; }
  // Before the runtime's first use.
  static void install(Observer* observer) { installed_ = observer; }

  // A task is submitted, started and finished, in that order. Predecessors may be null, or done. `parent` is the task
  // whose Steps submit it, and `caller` the kernel's thread that does.
  virtual void task_submitted(Task& task, const Device& device, std::span<const TaskPtr> predecessors, Task* parent,
                              const machine::ExternalCall* caller) = 0;
  // The task has become the last one of a stream. It may have finished already.
  virtual void task_issued(Task& /*task*/, const Stream& /*stream*/) {}
  // Called again before each step of Steps, also for the Steps with which a grid waits for its children. Not called for
  // every Marker.
  virtual void task_started(Task& /*task*/) {}
  // The task goes on only after this step.
  virtual void task_awaits(Task& task, Task& step) = 0;
  virtual void task_finished(Task& task) = 0;

  // A started task is about to do its work. `host_waits` says that CUDA has the call wait for the transfer.
  virtual std::shared_ptr<machine::GridObserver> grid_starts(Task& task, const KernelLaunch& launch) = 0;
  // Otherwise the launch runs on a copy of its kernel that has none.
  virtual bool wants_probes(const Task& /*task*/) { return true; }
  virtual void transfer_starts(Task& task, const Copy& copy, bool host_waits) = 0;
  virtual void transfer_starts(Task& task, const Fill& fill, bool host_waits) = 0;
  virtual std::unique_ptr<LibraryObserver> library_work_starts(Task& /*task*/, const LibraryWork& /*work*/) {
    return nullptr;
  }
  // Returns whether it has told the user of the failure itself.
  virtual bool grid_failed(Task& /*task*/, const machine::Failure& /*failure*/) { return false; }

  // The program has waited for a task, or has been told that it is done.
  virtual void host_saw(Task& task) = 0;
  // Until this holds for a finished task, later work names it as a predecessor.
  virtual bool may_forget(const Task& task) = 0;
  // For cudaEventElapsedTime, between two finished markers. Nothing leaves it to the host's clock.
  virtual std::optional<float> milliseconds_between(const Task& /*start*/, const Task& /*end*/) { return std::nullopt; }

  virtual void allocated(const Allocation& /*allocation*/) {}
  // A block lies within an allocation of the same owner, the heap's own.
  virtual void heap_block_allocated(const Allocation& /*block*/, const machine::ExternalCall& /*caller*/) {}
  virtual void heap_block_released(const Allocation& /*block*/, const machine::ExternalCall& /*caller*/) {}
  // Memory of a pool is released twice: in stream order, and when the pool gives it up.
  // With a task if that does it, in a stream's order.
  virtual void released(const Allocation& /*allocation*/, Task* /*task*/) {}
  // From now on other processes may write it.
  virtual void exported(const Allocation& /*allocation*/) {}
  // A texture or surface object, whose handle stays the address of an allocation for some time.
  virtual void image_destroyed(Address /*handle*/) {}
  virtual void segment_loaded(const machine::Program& /*program*/, machine::Segment /*segment*/,
                              const Allocation& /*memory*/) {}
  virtual void device_resets(const Device& /*device*/) {}

  // A kernel's thread has printed. With `overflows`, a card's buffer would have lost earlier output.
  virtual void printed(const machine::ExternalCall& /*caller*/, bool /*overflows*/) {}
  virtual void device_call_failed(const machine::ExternalCall& /*caller*/, cudaError_t /*code*/) {}

  // On the calling thread, with no lock held. `call_ends` follows every call of the runtime API, failed or not.
  virtual void call_failed(const CudaError& /*error*/) {}
  // Before anything has touched the host's side of it.
  virtual void copy_issued(const Copy& /*copy*/) {}
  // The error's code is cudaSuccess unless the runtime is behind the library's status.
  virtual void library_call_failed(std::string_view /*function*/, std::string_view /*status*/,
                                   const CudaError& /*error*/) {}
  // Where the program is, in at most so many bytes that the observer of any process can read. See `Party`.
  virtual std::string call_site(size_t /*longest*/) { return {}; }
  // Calls may nest.
  virtual void call_begins() {}
  virtual void call_ends() {}
  // By cudaProfilerStart or cudaProfilerStop.
  virtual void profiling_switched(bool /*is_on*/) {}
  // After the program's own destructors; not in a forked child.
  virtual void process_exits() = 0;

 private:
  static inline Observer* installed_ = nullptr;
};

inline bool wants_gaps() { return Observer::get() != nullptr && Observer::get()->wants_gaps(); }

}  // namespace drywarp::runtime
