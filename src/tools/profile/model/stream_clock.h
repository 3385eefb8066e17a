// Turns the runtime's tasks into items of the timeline.
//
// The host is one more chain of items: each call that issues work takes a fixed time, and comes after all that the
// host has waited for. What the host computes between calls takes none.
#pragma once

#include <unordered_map>

#include "profile/card.h"
#include "profile/model/timeline.h"
#include "runtime/streams/stream.h"

namespace drywarp::profile {

struct TaskItems {
  TimelineItem::Pointer work;
  TimelineItem::Pointer end;  // after the work and whatever it has started
  bool is_seen = false;
};

class StreamClock {
 public:
  StreamClock();

  // From a thread of the program, from a task's steps, and from a kernel's thread.
  TaskItems submit_from_host(std::vector<TimelineItem::Pointer> after, double call_nanoseconds);
  TaskItems submit_as_step(std::vector<TimelineItem::Pointer> after, const TaskItems& parent);
  TaskItems submit_from_kernel(std::vector<TimelineItem::Pointer> after, const TimelineItem::Pointer& parent);

  void issue(const TaskItems& task, const runtime::Stream& stream);
  void host_saw(TaskItems& task);
  // Whether all that the host issues from now on comes after the task anyway.
  bool is_past(const TaskItems& task) const;

  // How long after its last call that issued work the host has seen all that it waited for. This fixes the timeline,
  // and adds to `spans`, where no later work could change that.
  double waiting_time(std::vector<Span>& spans);

  Timeline& timeline() { return timeline_; }

 private:
  TaskItems submit(std::vector<TimelineItem::Pointer> after);

  Timeline timeline_;
  TimelineItem::Pointer last_call_;
  std::vector<TimelineItem::Pointer> seen_;  // since then
  unsigned connections_;
  size_t retried_items_ = 0;
  std::unordered_map<uint64_t, int> stream_numbers_;
  std::map<std::pair<uint32_t, unsigned>, TimelineItem::Pointer> last_in_connection_;
};

void describe_transfer(TimelineItem& item, const runtime::Copy& copy, const Card& card);
void describe_transfer(TimelineItem& item, const runtime::Fill& fill, const Card& card);

// What a library's call has moved and computed.
struct LibraryCost {
  double bytes = 0;
  std::array<double, 3> operations{};  // by runtime::Arithmetic
};

void describe_library_work(TimelineItem& item, std::string_view function, const LibraryCost& cost, const Card& card);

}  // namespace drywarp::profile
