// A queue of work on one device, with CUDA's rules for the legacy stream, pageable memory and capture.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/graphs/graph.h"
#include "runtime/streams/work.h"

namespace drywarp::runtime {

class Capture;
class Event;

// Whether a transfer comes from a function like cudaMemcpy or from one like cudaMemcpyAsync.
enum class Style : bool { synchronous, asynchronous };

// Owned by a shared_ptr; work that has been issued outlives it. Members may be called from any thread.
class Stream : public std::enable_shared_from_this<Stream> {
 public:
  enum class Kind : uint8_t { legacy, blocking, non_blocking };

  static constexpr int least_priority = 0;
  static constexpr int greatest_priority = -5;

  Stream(Device& device, Kind kind, int priority = least_priority);

  Device& device() const { return device_; }
  Kind kind() const { return kind_; }
  uint64_t id() const { return id_; }
  int priority() const { return priority_; }
  void set_priority(int priority);

  void launch(KernelLaunch kernel);
  void call(HostCall call);
  void run(LibraryWork work);
  // The transfers have been located.
  void copy(Copy copy, Style style);
  void fill(const Fill& fill, Style style);
  // An external record or wait becomes a node when captured; the others only shape the graph.
  // The edge data says which moment of a captured kernel the event stands for.
  void record(const std::shared_ptr<Event>& event, bool external = false, cudaGraphEdgeData moment = {});
  void wait_for(const std::shared_ptr<Event>& event, bool external = false);

  // For a call that has failed, or that no graph can hold. If the stream is being captured, fails with `code`.
  void spoil_capture(cudaError_t code);

  bool is_being_captured() const;

  bool query();
  void synchronize();
  // Waits until work that is issued now could start. To an observer the host has not waited. False during a capture.
  bool catch_up();
  // After a launch, for CUDA_LAUNCH_BLOCKING.
  void block_if_asked();

  // Issues what `submit` makes of the tasks that must come first; it returns the last task, and runs under the issue
  // lock. `size` is about how many it makes. While the stream is being captured, `captured` makes a node instead.
  using Submit = std::function<TaskPtr(std::span<const TaskPtr>)>;
  void issue(const Submit& submit, size_t size = 1, const std::function<Operation()>& captured = {});

  // These need the issue lock.
  Capture* capture() const;
  const TaskPtr& last_task() const { return last_; }
  bool forget_if_done();

  // These need it too: hints about caches and waiting, which are only remembered, and arrays that a call has returned.
  AttributeValues hints;
  std::vector<cudaGraphNode_t> lent_nodes;
  std::vector<cudaGraphEdgeData> lent_edges;

 private:
  using Lock = std::unique_lock<std::mutex>;

  Lock lock() const;
  bool synchronizes(const Rows& rows) const;
  void require_allocated(const Rows& rows) const;
  template <class Item>
  void enqueue(Item item);
  template <class Transfer>
  bool transfer_now(const Transfer& transfer, Style style, bool even_if_busy);
  std::vector<TaskPtr> prepare_to_issue();
  std::vector<TaskPtr> predecessors();
  std::vector<TaskPtr> outstanding();
  TaskPtr submit_with_overlap(KernelLaunch kernel, std::vector<TaskPtr> after);
  void append(TaskPtr task);
  void throttle(Lock& held, size_t issued);

  Device& device_;
  Kind kind_;
  std::atomic<int> priority_;
  uint64_t id_;
  TaskPtr last_;  // null exactly when the device does not list the stream as busy
  TaskPtr milestone_;
  std::weak_ptr<Task> triggering_;  // the latest kernel that can let a dependent launch start, and its trigger
  TaskPtr trigger_;
  size_t issued_since_milestone_ = 0;
};

}  // namespace drywarp::runtime
