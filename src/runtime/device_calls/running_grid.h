// The runtime's state for a grid while it runs, with the work that its threads launch.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "machine/external_call.h"
#include "runtime/streams/work.h"

namespace drywarp::runtime {

// The streams, events and launches of one grid's threads. A grid is complete only when all of these are.
// All members may be called from any thread.
class ChildWork {
 public:
  // Streams that exist without being created, by the handles that device code uses.
  static constexpr uint64_t per_thread_stream = 2;
  static constexpr uint64_t tail_stream = 3;
  static constexpr uint64_t fire_and_forget_stream = 4;

  struct Thread {
    uint64_t block;
    uint64_t rank;  // in the grid
    const machine::ExternalCall* call;
  };

  // A launch whose arguments the thread is still writing.
  struct Draft {
    Buffer parameters;
    uint64_t function = 0;
    LaunchShape shape;
  };

  explicit ChildWork(Device& device) : device_(device) {}

  Address add_draft(Draft draft);
  Draft take_draft(Address parameters);

  // For a stream or an event.
  uint64_t create_handle();
  void enqueue(Thread thread, uint64_t stream, Work work);
  void record(Thread thread, uint64_t event, uint64_t stream);
  void wait_for(Thread thread, uint64_t stream, uint64_t event);

  void set_last_error(Thread thread, cudaError_t code);
  cudaError_t last_error(Thread thread, bool clear);

  // Once the grid's own threads have ended: first all that they started, then each tail launch. See Steps.
  TaskPtr next_step(Task& parent);

 private:
  static constexpr uint64_t first_handle = 0x100;

  TaskPtr& last_task(Thread thread, uint64_t stream);
  void count_launch(Thread thread, uint64_t stream);
  void require_created(uint64_t handle) const;

  Device& device_;
  std::mutex mutex_;
  uint64_t next_handle_ = first_handle;
  std::map<Address, Draft> drafts_;
  std::map<std::pair<uint64_t, uint64_t>, TaskPtr> streams_;  // by handle, and the block or thread that it belongs to
  std::map<uint64_t, TaskPtr> events_;
  std::vector<TaskPtr> unordered_;
  std::deque<Work> tail_;
  std::set<uint64_t> launching_threads_;
  std::map<uint64_t, cudaError_t> last_errors_;
};

class RunningGrid {
 public:
  RunningGrid(Device& device, const KernelLaunch& launch);

  static RunningGrid& of(const machine::ExternalCall& call);

  Device& device() const { return device_; }
  Function& function() const { return *function_; }
  Address cooperative_workspace() const { return workspace_.address(); }

  // Made at first use, from any thread.
  ChildWork& children();
  // Only once the grid's own threads have ended.
  bool has_children() const { return children_ != nullptr; }

 private:
  Device& device_;
  std::shared_ptr<Function> function_;
  Buffer workspace_;
  std::once_flag children_once_;
  std::unique_ptr<ChildWork> children_;
};

}  // namespace drywarp::runtime
