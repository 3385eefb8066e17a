// Handles are the addresses of objects. They are looked up before use, so a stale one is an error and never a crash.
#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "runtime/status.h"

namespace drywarp::runtime {

// The objects of one type that the program owns. All members may be called from any thread.
template <class Object, cudaError_t unknown = cudaErrorInvalidValue>
class HandleTable {
 public:
  Object* add(std::shared_ptr<Object> object) {
    const std::scoped_lock lock(mutex_);
    Object* handle = object.get();
    objects_.emplace(handle, std::move(object));
    return handle;
  }

  std::shared_ptr<Object> find(const void* handle) const {
    const std::scoped_lock lock(mutex_);
    const auto entry = objects_.find(handle);
    require(entry != objects_.end(), unknown);
    return entry->second;
  }

  std::shared_ptr<Object> remove(const void* handle) {
    const std::scoped_lock lock(mutex_);
    auto entry = objects_.extract(handle);
    require(!entry.empty(), unknown);
    return std::move(entry.mapped());
  }

  // Where there is no such object, does nothing.
  void forget(const void* handle) {
    const std::scoped_lock lock(mutex_);
    objects_.erase(handle);
  }

  template <class Predicate>
  void remove_if(Predicate matches) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(objects_, [&](const auto& entry) { return matches(*entry.second); });
  }

 private:
  mutable std::mutex mutex_;
  std::unordered_map<const void*, std::shared_ptr<Object>> objects_;
};

// A base for objects that the program can name without owning them. Their handles are valid while they live.
template <class Object>
class Tracked {
 public:
  static Object& from_handle(const void* handle) {
    const std::scoped_lock lock(living().mutex);
    const auto entry = living().objects.find(const_cast<void*>(handle));
    require(entry != living().objects.end());
    return static_cast<Object&>(*static_cast<Tracked*>(*entry));
  }

  void* handle() { return this; }

 private:
  friend Object;

  struct Living {
    std::mutex mutex;
    std::unordered_set<void*> objects;
  };

  Tracked() {
    const std::scoped_lock lock(living().mutex);
    living().objects.insert(this);
  }

  Tracked(const Tracked&) = delete;
  Tracked& operator=(const Tracked&) = delete;

  ~Tracked() {
    const std::scoped_lock lock(living().mutex);
    living().objects.erase(this);
  }

  static Living& living() {
    static auto& instance = *new Living;
    return instance;
  }
};

}  // namespace drywarp::runtime
