// Carries out one device's work, and remembers how it went wrong.
#pragma once

#include <atomic>
#include <optional>

#include "machine/launch.h"
#include "runtime/streams/job_thread.h"
#include "runtime/streams/resident_grids.h"
#include "runtime/streams/work.h"

namespace drywarp::runtime {

class Device;

// All members may be called from any thread.
class Executor {
 public:
  explicit Executor(Device& device) : device_(device) {}

  Device& device() const { return device_; }

  // True if the work has already ended; otherwise the scheduler is told when it does. Neither blocks nor throws.
  bool start(const TaskPtr& task) noexcept;
  TaskPtr next_step(Task& task) noexcept;

  // On the calling thread.
  template <class Transfer>
  void transfer(Task& task, const Transfer& work, bool host_waits = false);

  // The first fault, after which the device does no more work.
  cudaError_t fault() const { return fault_; }
  // Whether some work has been cut short by a fault or by a limit of drywarp's.
  bool interrupted() const { return fault_ != cudaSuccess || internal_error_ != cudaSuccess; }
  // A limit of drywarp's is given to the program once, and does not stop the device.
  cudaError_t take_internal_error() { return internal_error_.exchange(cudaSuccess); }

  // Whether the calling thread is running one of the program's host functions, which may not use the runtime.
  static bool in_host_function();

 private:
  void start_grids(TaskPtr task) noexcept;
  void start_kernel(const TaskPtr& task, KernelLaunch& launch);
  template <class Transfer>
  bool start_transfer(const TaskPtr& task, const Transfer& work);
  void start_host_call(const TaskPtr& task, const HostCall& call);
  bool start_library_work(const TaskPtr& task, const LibraryWork& work);
  void run(Task& task, const LibraryWork& work) noexcept;
  void record(const machine::Failure& failure, bool is_reported = false);

  Device& device_;
  ResidentGrids grids_;
  JobThread copy_thread_;
  JobThread host_function_thread_;
  JobThread library_thread_;
  JobThreads waiting_threads_;
  std::atomic<cudaError_t> fault_ = cudaSuccess;
  std::atomic<cudaError_t> internal_error_ = cudaSuccess;
};

}  // namespace drywarp::runtime
