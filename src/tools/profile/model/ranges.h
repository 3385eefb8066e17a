// NVTX ranges, which on the timeline reach from the start of the first work issued within them to the end of the last.
#pragma once

#include <map>
#include <thread>

#include "profile/model/stream_clock.h"

namespace drywarp::profile {

class OpenRanges {
 public:
  explicit OpenRanges(Timeline& timeline) : timeline_(timeline) {}

  // One that is pushed holds only the calling thread's work.
  uint64_t open(std::string name, bool is_pushed);
  void close(uint64_t id);

  // These two are about the calling thread.
  void add(const TaskItems& task);
  bool is_within(const std::string& name) const;

 private:
  struct Range {
    std::string name;
    std::optional<std::thread::id> thread;
    TimelineItem::Pointer first;
    std::vector<TimelineItem::Pointer> ends;

    bool holds_caller() const { return !thread || thread == std::this_thread::get_id(); }
  };

  TimelineItem::Pointer join(Range& range);

  Timeline& timeline_;
  std::map<uint64_t, Range> ranges_;
  uint64_t last_id_ = 0;
};

}  // namespace drywarp::profile
