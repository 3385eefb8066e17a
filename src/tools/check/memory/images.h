// Finds texture and surface objects that are destroyed before the last kernel that uses them has ended.
#pragma once

#include "check/memory/region.h"
#include "check/races/timeline.h"
#include "check/reporter.h"

namespace drywarp::check {

// All members may be called from any thread.
class Images {
 public:
  Images(Reporter& reporter, const Timeline& timeline) : reporter_(reporter), timeline_(timeline) {}

  void used(uint64_t handle, const std::shared_ptr<Activity>& activity, const Accessor& who, LocalReporter& reporter);
  void destroyed(uint64_t handle);
  // Its handle may now become another's.
  void released(uint64_t handle);

 private:
  struct User {
    std::shared_ptr<Activity> activity;
    Accessor who;
  };
  struct Image {
    std::optional<HostTrace> destroyed_at;
    std::map<Agent, User> users;  // the latest of each chain
  };

  static void report(LocalReporter& reporter, const User& user, const HostTrace& destroyed_at);

  Reporter& reporter_;
  const Timeline& timeline_;
  std::mutex mutex_;
  std::map<uint64_t, Image> images_;
};

}  // namespace drywarp::check
