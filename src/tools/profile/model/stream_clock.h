// Turns the runtime's tasks into jobs of the timeline.
//
// The host is one more chain of jobs: each call that issues work takes a fixed time, and comes after all that the
// host has waited for. What the host computes between calls takes none.
#pragma once

#include <unordered_map>

#include "profile/card.h"
#include "profile/model/timeline.h"
#include "runtime/streams/stream.h"

namespace drywarp::profile {

struct TaskJobs {
  Job::Pointer work;
  Job::Pointer end;  // after the work and whatever it has started
  bool is_seen = false;
};

class StreamClock {
 public:
  StreamClock();

  // From a thread of the program, from a task's steps, and from a kernel's thread.
  TaskJobs submit_from_host(std::vector<Job::Pointer> after, double call_nanoseconds);
  TaskJobs submit_as_step(std::vector<Job::Pointer> after, const TaskJobs& parent);
  TaskJobs submit_from_kernel(std::vector<Job::Pointer> after, const Job::Pointer& parent);

  void issue(const TaskJobs& task, const runtime::Stream& stream);
  void host_saw(TaskJobs& task);
  // Whether all that the host issues from now on comes after the task anyway.
  bool is_past(const TaskJobs& task) const;

  Timeline& timeline() { return timeline_; }

 private:
  TaskJobs submit(std::vector<Job::Pointer> after);

  Timeline timeline_;
  Job::Pointer last_call_;
  std::vector<Job::Pointer> seen_;  // since then
  unsigned connections_;
  std::unordered_map<uint64_t, int> stream_numbers_;
  std::map<std::pair<uint32_t, unsigned>, Job::Pointer> last_in_connection_;
};

void describe_transfer(Job& job, const runtime::Copy& copy, const Card& card);
void describe_transfer(Job& job, const runtime::Fill& fill, const Card& card);

// What a library's call has moved and computed.
struct LibraryCost {
  double bytes = 0;
  std::array<double, 3> operations{};  // by runtime::Arithmetic
};

void describe_library_work(Job& job, std::string_view function, const LibraryCost& cost, const Card& card);

}  // namespace drywarp::profile
