#include "runtime/streams/event.h"

#include "runtime/device/device.h"
#include "runtime/graphs/capture.h"
#include "runtime/ipc/shared_event.h"
#include "runtime/observer.h"
#include "runtime/status.h"

namespace drywarp::runtime {

Event::Event(Device& device, unsigned flags) : device_(device), flags_(flags) {
  require((flags & ~unsigned{cudaEventBlockingSync | cudaEventDisableTiming | cudaEventInterprocess}) == 0);
  require((flags & cudaEventInterprocess) == 0 || (flags & cudaEventDisableTiming) != 0);
}

bool Event::query() {
  const TaskPtr task = awaited_task();
  if (task && !device_.scheduler().is_done(*task)) return false;
  device_.deliver_results();
  return true;
}

void Event::synchronize() {
  if (const TaskPtr task = awaited_task()) device_.scheduler().wait(*task);
  device_.deliver_results();
}

std::optional<float> Event::milliseconds_since(Event& start) {
  const TaskPtr first = start.recorded_task(false);
  const TaskPtr second = recorded_task(false);
  const bool timed = ((flags_ | start.flags_) & cudaEventDisableTiming) == 0;
  require(first && second && timed && &device_ == &start.device_, cudaErrorInvalidResourceHandle);
  Scheduler& scheduler = device_.scheduler();
  if (!scheduler.is_done(*first) || !scheduler.is_done(*second)) return std::nullopt;
  if (Observer* observer = Observer::get()) {
    if (const auto modelled = observer->milliseconds_between(*first, *second)) return modelled;
  }
  return std::chrono::duration<float, std::milli>(second->finish_time() - first->finish_time()).count();
}

TaskPtr Event::awaited_task() {
  TaskPtr task = recorded_task(true);
  device_.issue_order().require_no_capture();
  return task;
}

TaskPtr Event::recorded_task(bool spoils_capture) {
  device_.require_usable();
  const auto lock = device_.issue_order().lock();
  if (const auto capture = last_record.capture.lock())
    spoils_capture ? capture->invalidate(cudaErrorCapturedEvent) : fail(cudaErrorCapturedEvent);
  require(!last_record.captured);
  return latest_record().task;
}

const SharedEvent& Event::share() {
  if ((flags_ & cudaEventInterprocess) == 0)
    fail(cudaErrorInvalidResourceHandle, {"the event was not created with cudaEventInterprocess"});
  const auto lock = device_.issue_order().lock();
  if (shared) return *shared;
  shared = std::make_shared<SharedEvent>();
  if (last_record.task) record_after(device_, std::array{last_record.task});
  return *shared;
}

TaskPtr Event::record_after(Device& recorder, std::span<const TaskPtr> after) {
  last_record = {shared ? shared->announce(recorder, after) : recorder.submit(Marker{}, after)};
  return last_record.task;
}

const Event::Record& Event::latest_record() {
  if (shared) shared->follow(device_, last_record.task);
  return last_record;
}

}  // namespace drywarp::runtime
