// A point in a stream that the host and other streams can wait for.
#pragma once

#include <memory>
#include <vector>

#include "runtime/graphs/graph.h"

namespace drywarp::runtime {

class Capture;
class SharedEvent;

// The public members may be called from any thread.
class Event {
 public:
  Event(Device& device, unsigned flags);

  Device& device() const { return device_; }

  unsigned flags() const { return flags_; }

  bool query();
  void synchronize();
  // Nothing while either has not been reached.
  std::optional<float> milliseconds_since(Event& start);

  // What the last record left. It needs the issue lock.
  struct Record {
    TaskPtr task;                    // null if there has been none outside a capture
    std::weak_ptr<Capture> capture;  // these three are set by a record within a capture
    Edges edges;
    bool captured = false;
  };
  Record last_record;

  // For cudaIpcGetEventHandle.
  const SharedEvent& share();

  // These need the issue lock. The first two make a record outside a capture, and give the latest of any process.
  TaskPtr record_after(Device& recorder, std::span<const TaskPtr> after);
  const Record& latest_record();
  std::shared_ptr<SharedEvent> shared;  // null unless other processes can have it

 private:
  TaskPtr recorded_task(bool spoils_capture);
  TaskPtr awaited_task();

  Device& device_;
  unsigned flags_;
};

}  // namespace drywarp::runtime
