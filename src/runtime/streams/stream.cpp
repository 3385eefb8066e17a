#include "runtime/streams/stream.h"

#include <algorithm>
#include <utility>

#include "machine/program/kernel.h"
#include "runtime/device/device.h"
#include "runtime/graphs/capture.h"
#include "runtime/modules/function.h"
#include "runtime/observer.h"
#include "runtime/status.h"
#include "runtime/streams/event.h"

namespace drywarp::runtime {
namespace {

// The host may run ahead of a stream by between one and two times this. A card's queue is no deeper.
constexpr size_t queue_depth = 2048;
// A larger source in pageable memory is not set aside, and the call waits for the stream instead.
constexpr size_t staging_limit = 1 << 20;

std::atomic<uint64_t> next_stream_id = 1;

bool all_done(std::span<const TaskPtr> tasks) { return std::ranges::all_of(tasks, &Task::done); }

}  // namespace

Stream::Stream(Device& device, Kind kind, int priority) : device_(device), kind_(kind), id_(next_stream_id++) {
  set_priority(priority);
}

void Stream::set_priority(int priority) { priority_ = std::clamp(priority, greatest_priority, least_priority); }

void Stream::launch(KernelLaunch kernel) {
  require(kernel.device == &device_, cudaErrorInvalidResourceHandle);
  if (!kernel.shape.priority) kernel.shape.priority = priority_;
  ++kernel.function->issued;
  issue(
      [&](auto after) {
        if (!kernel.shape.is_dependent && !kernel.kernel->triggers_dependents())
          return device_.submit(std::move(kernel), after);
        return submit_with_overlap(std::move(kernel), {after.begin(), after.end()});
      },
      1,
      [&] {
        kernel.shape.hints.insert(hints.begin(), hints.end());
        return std::move(kernel);
      });
  block_if_asked();
}

// A dependent launch waits for its primary's trigger in place of its end. What comes after it waits for both.
TaskPtr Stream::submit_with_overlap(KernelLaunch kernel, std::vector<TaskPtr> after) {
  if (kernel.shape.is_dependent) kernel.overlapped = {last_.get()};
  if (kernel.shape.is_dependent && kernel.kernel->may_start_early() && last_ && last_ == triggering_.lock()) {
    kernel.primary = last_;
    std::ranges::replace(after, last_, trigger_);
  }
  trigger_ = kernel.kernel->triggers_dependents() ? device_.submit(CallerTurn{}) : nullptr;
  if (trigger_) kernel.trigger = std::make_shared<Trigger>(device_.scheduler(), trigger_);
  const TaskPtr primary = kernel.primary;
  TaskPtr task = device_.submit(std::move(kernel), after);
  if (primary) task = device_.submit(Marker{}, std::array{task, primary});
  triggering_ = trigger_ ? task : nullptr;
  return task;
}

void Stream::call(HostCall call) {
  if (!call.callback) return enqueue(std::move(call));
  issue([&](auto after) { return device_.submit(std::move(call), after); });
}

void Stream::run(LibraryWork work) {
  // One thread may be about to issue what this waits for.
  const bool may_block = !work.waits_for_others;
  enqueue(std::move(work));
  if (may_block) block_if_asked();
}

void Stream::copy(Copy copy, Style style) {
  if (copy.extent.empty()) return;
  require_allocated(copy.to);
  require_allocated(copy.from);
  if (Observer* observer = Observer::get()) observer->copy_issued(copy);
  const bool must_wait =
      (style == Style::synchronous && (synchronizes(copy.to) || synchronizes(copy.from) ||
                                       copy.to.kind == MemoryKind::managed || copy.from.kind == MemoryKind::managed)) ||
      copy.to.pageable() || (copy.to.on_host() && copy.from.on_host()) ||
      (copy.from.pageable() && copy.extent.bytes() > staging_limit);
  const bool prefers_now = must_wait || style == Style::synchronous || copy.from.pageable();
  if (prefers_now && transfer_now(copy, style, must_wait)) return;

  // A graph reads the source each time it is launched; a stream must have it when the call returns.
  issue(
      [&](auto after) {
        if (copy.from.pageable()) stage(copy, device_.memory());
        return device_.submit(std::move(copy), after);
      },
      copy.from.pageable() ? 1 + copy.extent.bytes() / (16 << 10) : 1, [&] { return copy; });
}

void Stream::fill(const Fill& fill, Style style) {
  if (fill.extent.empty()) return;
  require_allocated(fill.to);
  if (style == Style::synchronous && transfer_now(fill, style, synchronizes(fill.to))) return;
  enqueue(fill);
}

// Whether a call like cudaMemcpy waits for a transfer of these rows.
bool Stream::synchronizes(const Rows& rows) const {
  return rows.on_host() || rows.has_synchronous_transfers || (device_.flags & cudaDeviceSyncMemops) != 0;
}

// Only a graph may name a graph's allocation before its launch, or after its end.
void Stream::require_allocated(const Rows& rows) const {
  if (rows.owner == Owner::graph && rows.device == device_.index() && !device_.graph_memory().in_use(rows.start) &&
      !is_being_captured())
    fail(cudaErrorInvalidValue,
         {"the graph that allocates the memory has not been launched, or it has been freed", rows.start});
}

void Stream::record(const std::shared_ptr<Event>& event, bool external, cudaGraphEdgeData moment) {
  require(&event->device() == &device_, cudaErrorInvalidResourceHandle);
  Lock held = lock();
  if (Capture* under_way = capture()) {
    if (external) return under_way->add(*this, RecordEvent{event});
    under_way->require_valid();
    event->last_record = {nullptr, under_way->weak_from_this(), under_way->frontier(*this), true};
    if (moment.from_port != 0) event->last_record.edges.front().data = moment;
    return;
  }
  require(!external, cudaErrorIllegalState);
  append(event->record_after(device_, prepare_to_issue()));
  throttle(held, 1);
}

void Stream::wait_for(const std::shared_ptr<Event>& event, bool external) {
  Lock held = lock();
  const Event::Record& record = event->latest_record();
  Capture* under_way = capture();
  if (under_way != nullptr) under_way->require_valid();
  if (external) {
    require(under_way != nullptr, cudaErrorIllegalState);
    return under_way->add(*this, WaitForEvent{event});
  }
  if (const auto origin = record.capture.lock()) {
    if (under_way != nullptr && under_way != origin.get()) under_way->invalidate(cudaErrorStreamCaptureMerge);
    if (kind_ == Kind::legacy) origin->invalidate(cudaErrorStreamCaptureImplicit);
    return origin->depend_on(*this, record.edges);
  }
  if (record.captured && under_way != nullptr) under_way->invalidate(cudaErrorInvalidValue);
  require(!record.captured);
  if (!record.task) return;
  if (under_way != nullptr) under_way->invalidate(cudaErrorStreamCaptureIsolation);
  std::vector<TaskPtr> after = prepare_to_issue();
  after.push_back(record.task);
  append(device_.submit(Marker{}, after));
  throttle(held, 1);
}

void Stream::spoil_capture(cudaError_t code) {
  const Lock held = lock();
  Capture* under_way = capture();
  if (under_way == nullptr) return;
  under_way->require_valid();
  under_way->invalidate(code);
}

bool Stream::is_being_captured() const {
  const auto held = device_.issue_order().lock();
  return capture() != nullptr;
}

bool Stream::query() {
  for (const TaskPtr& task : outstanding()) {
    if (!device_.scheduler().is_done(*task)) return false;
  }
  device_.deliver_results();
  return true;
}

void Stream::synchronize() {
  for (const TaskPtr& task : outstanding()) device_.scheduler().wait(*task);
  device_.deliver_results();
}

bool Stream::catch_up() {
  Lock held = lock();
  if (capture() != nullptr) return false;
  const std::vector<TaskPtr> earlier = predecessors();
  held.unlock();
  for (const TaskPtr& task : earlier) {
    if (task) device_.scheduler().wait_unobserved(*task);
  }
  device_.require_usable();
  return true;
}

void Stream::block_if_asked() {
  if (device_.environment().launches_block && !is_being_captured()) synchronize();
}

void Stream::issue(const Submit& submit, size_t size, const std::function<Operation()>& captured) {
  Lock held = lock();
  if (Capture* under_way = capture()) {
    under_way->require_valid();
    if (!captured) under_way->invalidate(cudaErrorStreamCaptureUnsupported);
    return under_way->add(*this, captured());
  }
  append(submit(prepare_to_issue()));
  throttle(held, size);
}

Capture* Stream::capture() const { return device_.issue_order().capture_of(*this); }

bool Stream::forget_if_done() {
  if (!last_->done() || (Observer::get() != nullptr && !Observer::get()->may_forget(*last_))) return false;
  last_.reset();
  return true;
}

Stream::Lock Stream::lock() const {
  device_.require_usable();
  return device_.issue_order().lock();
}

template <class Item>
void Stream::enqueue(Item item) {
  issue([&](auto after) { return device_.submit(std::move(item), after); }, 1, [&] { return std::move(item); });
}

// Does the transfer on the calling thread, which saves two changes of thread. False if it has to be queued.
template <class Transfer>
bool Stream::transfer_now(const Transfer& transfer, Style style, bool even_if_busy) {
  Lock held = lock();
  if (Capture* under_way = capture()) {
    if (style == Style::synchronous) under_way->invalidate(cudaErrorStreamCaptureUnsupported);
    return false;
  }
  const std::vector<TaskPtr> after = prepare_to_issue();
  if (!even_if_busy && !all_done(after)) return false;
  const TaskPtr turn = device_.submit(CallerTurn{}, after);
  append(turn);
  held.unlock();

  Scheduler& scheduler = device_.scheduler();
  scheduler.wait_for_turn(*turn);
  device_.executor().transfer(*turn, transfer, even_if_busy);
  scheduler.finish(turn);
  if (!even_if_busy) return true;
  if (Observer* observer = Observer::get()) {
    const bool is_late = lands_late(transfer) && !synchronizes(transfer.to);
    for (const TaskPtr& task : is_late ? after : std::vector{turn}) {
      if (task) observer->host_saw(*task);
    }
  }
  device_.deliver_results();
  return true;
}

std::vector<TaskPtr> Stream::prepare_to_issue() {
  device_.scheduler().host_issues();
  return predecessors();
}

std::vector<TaskPtr> Stream::predecessors() {
  std::vector<TaskPtr> tasks;
  if (kind_ == Kind::legacy) {
    if (Capture* blocker = device_.issue_order().capture_blocking_legacy_stream_of(device_))
      blocker->invalidate(cudaErrorStreamCaptureImplicit);
    for (const auto& stream : device_.busy_streams()) {
      if (stream->kind_ != Kind::non_blocking) tasks.push_back(stream->last_);
    }
    return tasks;
  }
  if (last_) tasks.push_back(last_);
  if (const TaskPtr& legacy = device_.legacy_stream().last_; legacy && kind_ == Kind::blocking) tasks.push_back(legacy);
  return tasks;
}

std::vector<TaskPtr> Stream::outstanding() {
  const Lock held = lock();
  if (Capture* under_way = capture()) under_way->invalidate(cudaErrorStreamCaptureUnsupported);
  if (kind_ == Kind::legacy) return predecessors();
  return last_ ? std::vector{last_} : std::vector<TaskPtr>{};
}

void Stream::append(TaskPtr task) {
  if (!last_) device_.add_busy_stream(shared_from_this());
  if (Observer* observer = Observer::get()) observer->task_issued(*task, *this);
  last_ = std::move(task);
}

void Stream::throttle(Lock& held, size_t issued) {
  issued_since_milestone_ += issued;
  if (issued_since_milestone_ < queue_depth) return;
  issued_since_milestone_ = 0;
  const TaskPtr older = std::exchange(milestone_, last_);
  held.unlock();
  if (older) device_.scheduler().wait(*older);
}

}  // namespace drywarp::runtime
