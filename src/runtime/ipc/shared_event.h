// An event's records as other processes see them.
#pragma once

#include <span>

#include "runtime/streams/work.h"
#include "support/shared_file.h"

namespace drywarp::runtime {

class Device;

// Records are numbered, whichever process makes them. The members need the issue lock.
class SharedEvent {
 public:
  struct Name {
    FileReference table;
    uint64_t index = 0;
  };

  SharedEvent();
  // Fails unless another process has the event.
  explicit SharedEvent(const Name& name);

  const Name& name() const { return name_; }

  // Tells the other processes of a record, and of its end. Returns the task that does the latter.
  TaskPtr announce(Device& device, std::span<const TaskPtr> after);
  // If another process has made the latest record, replaces `task` by one that ends with it, or by null.
  void follow(Device& device, TaskPtr& task);

 private:
  struct Slot;

  Name name_;
  std::shared_ptr<Slot> slot_;
  uint64_t announced_ = 0;
  uint64_t followed_ = 0;
};

}  // namespace drywarp::runtime
