// A point in a stream that the host and other streams can wait for.
#pragma once

#include <memory>
#include <vector>

#include "runtime/streams/work.h"

namespace drywarp::runtime {

class Capture;
class Node;

// The public members may be called from any thread.
class Event {
 public:
  Event(Device& device, unsigned flags);

  Device& device() const { return device_; }

  bool query();
  void synchronize();
  // Nothing while either has not been reached.
  std::optional<float> milliseconds_since(Event& start);

  // What the last record left. It needs the platform's issue lock.
  struct Record {
    TaskPtr task;                    // null if there has been none outside a capture
    std::weak_ptr<Capture> capture;  // these three are set by a record within a capture
    std::vector<Node*> nodes;
    bool captured = false;
  };
  Record last_record;

 private:
  TaskPtr recorded_task();

  Device& device_;
  unsigned flags_;
};

}  // namespace drywarp::runtime
