// A point in a stream that the host and other streams can wait for.
#pragma once

#include <memory>
#include <vector>

#include "runtime/graphs/graph.h"

namespace drywarp::runtime {

class Capture;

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

 private:
  TaskPtr recorded_task(bool spoils_capture);
  TaskPtr awaited_task();

  Device& device_;
  unsigned flags_;
};

}  // namespace drywarp::runtime
