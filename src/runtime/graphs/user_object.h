// Something of the program's that graphs keep alive, and whose destructor runs when nothing refers to it any more.
#pragma once

#include <driver_types.h>

#include <memory>
#include <mutex>

#include "runtime/handles.h"

namespace drywarp::runtime {

// Graphs and launches hold it by shared_ptr; the program's own references are counted here.
class UserObject : public Tracked<UserObject>, public std::enable_shared_from_this<UserObject> {
 public:
  static UserObject& create(cudaHostFn_t destroy, void* object, unsigned references) {
    const auto created = std::make_shared<UserObject>(destroy, object);
    created->retain(references);
    return *created;
  }

  UserObject(cudaHostFn_t destroy, void* object) : destroy_(destroy), object_(object) {}
  ~UserObject() { destroy_(object_); }

  void retain(unsigned count) {
    require(count != 0);
    const std::scoped_lock lock(mutex_);
    references_ += count;
    self_ = shared_from_this();
  }

  // May destroy the object.
  void release(unsigned count) {
    const std::shared_ptr<UserObject> until_unlocked = shared_from_this();
    const std::scoped_lock lock(mutex_);
    require(count != 0 && count <= references_);
    references_ -= count;
    if (references_ == 0) self_.reset();
  }

 private:
  cudaHostFn_t destroy_;
  void* object_;
  std::mutex mutex_;
  uint64_t references_ = 0;
  std::shared_ptr<UserObject> self_;  // while the program holds a reference
};

}  // namespace drywarp::runtime
