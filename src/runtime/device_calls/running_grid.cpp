#include "runtime/device_calls/running_grid.h"

#include "runtime/device/device.h"
#include "runtime/status.h"

namespace drywarp::runtime {

Address ChildWork::add_draft(Draft draft) {
  const std::scoped_lock lock(mutex_);
  const Address address = draft.parameters.address();
  drafts_.emplace(address, std::move(draft));
  return address;
}

ChildWork::Draft ChildWork::take_draft(Address parameters) {
  const std::scoped_lock lock(mutex_);
  auto entry = drafts_.extract(parameters);
  require(!entry.empty());
  return std::move(entry.mapped());
}

uint64_t ChildWork::create_handle() {
  const std::scoped_lock lock(mutex_);
  return next_handle_++;
}

void ChildWork::enqueue(Thread thread, uint64_t stream, Work work) {
  const std::scoped_lock lock(mutex_);
  if (std::holds_alternative<KernelLaunch>(work)) count_launch(thread, stream);
  if (stream == tail_stream) {
    tail_.push_back(std::move(work));
  } else if (stream == fire_and_forget_stream) {
    unordered_.push_back(device_.submit(std::move(work), {}, {.caller = thread.call}));
  } else {
    TaskPtr& last = last_task(thread, stream);
    last = device_.submit(std::move(work), {&last, 1}, {.caller = thread.call});
  }
}

void ChildWork::record(Thread thread, uint64_t event, uint64_t stream) {
  const std::scoped_lock lock(mutex_);
  require_created(event);
  events_[event] = last_task(thread, stream);
}

void ChildWork::wait_for(Thread thread, uint64_t stream, uint64_t event) {
  const std::scoped_lock lock(mutex_);
  require_created(event);
  TaskPtr& last = last_task(thread, stream);
  last = device_.submit(Marker{}, std::array{last, events_[event]}, {.caller = thread.call});
}

void ChildWork::set_last_error(Thread thread, cudaError_t code) {
  const std::scoped_lock lock(mutex_);
  last_errors_[thread.rank] = code;
}

cudaError_t ChildWork::last_error(Thread thread, bool clear) {
  const std::scoped_lock lock(mutex_);
  const auto entry = last_errors_.find(thread.rank);
  if (entry == last_errors_.end()) return cudaSuccess;
  const cudaError_t code = entry->second;
  if (clear) last_errors_.erase(entry);
  return code;
}

TaskPtr ChildWork::next_step(Task& parent) {
  const std::scoped_lock lock(mutex_);
  std::vector<TaskPtr> started = std::exchange(unordered_, {});
  for (auto& [name, last] : std::exchange(streams_, {})) started.push_back(std::move(last));
  if (!started.empty()) return device_.submit(Marker{}, started, {&parent});
  if (tail_.empty()) return nullptr;
  Work next = std::move(tail_.front());
  tail_.pop_front();
  return device_.submit(std::move(next), {}, {&parent});
}

TaskPtr& ChildWork::last_task(Thread thread, uint64_t stream) {
  if (stream < per_thread_stream) return streams_[{0, thread.block}];
  if (stream == per_thread_stream) return streams_[{stream, thread.rank}];
  require_created(stream);
  return streams_[{stream, 0}];
}

// Which launches are still pending depends on a card's timing. Tail launches all are. An H100 ends the others as fast
// as one thread makes them, but not as fast as many threads do, so each thread counts once.
void ChildWork::count_launch(Thread thread, uint64_t stream) {
  if (stream != tail_stream && launching_threads_.contains(thread.rank)) return;
  require(tail_.size() + launching_threads_.size() < device_.limits().get(cudaLimitDevRuntimePendingLaunchCount),
          cudaErrorLaunchPendingCountExceeded);
  if (stream != tail_stream) launching_threads_.insert(thread.rank);
}

void ChildWork::require_created(uint64_t handle) const { require(handle >= first_handle && handle < next_handle_); }

RunningGrid::RunningGrid(Device& device, const KernelLaunch& launch) : device_(device), function_(launch.function) {
  if (!launch.shape.cooperative) return;
  workspace_ =
      Buffer::zeroed(device.memory(), {.size = Memory::granule, .owner = Owner::runtime, .device = device.index()});
}

RunningGrid& RunningGrid::of(const machine::ExternalCall& call) {
  return *static_cast<RunningGrid*>(call.launch().owner.get());
}

ChildWork& RunningGrid::children() {
  std::call_once(children_once_, [this] { children_ = std::make_unique<ChildWork>(device_); });
  return *children_;
}

}  // namespace drywarp::runtime
