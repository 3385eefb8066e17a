#include "check/memory/images.h"

namespace drywarp::check {

void Images::used(uint64_t handle, const std::shared_ptr<Activity>& activity, const Accessor& who,
                  LocalReporter& reporter) {
  const std::scoped_lock lock(mutex_);
  Image& image = images_[handle];
  if (image.destroyed_at) return report(reporter, {activity, who}, *image.destroyed_at);
  image.users[activity->chain] = {activity, who};
}

void Images::destroyed(uint64_t handle) {
  const Clock host = timeline_.host().clock;
  const HostTrace trace = HostTrace::capture();
  const std::scoped_lock lock(mutex_);
  Image& image = images_[handle];
  image.destroyed_at = trace;
  LocalReporter reporter(reporter_);
  for (const auto& [chain, user] : std::exchange(image.users, {})) {
    if (!user.activity->is_known_to(host)) report(reporter, user, trace);
  }
}

void Images::released(uint64_t handle) {
  const std::scoped_lock lock(mutex_);
  images_.erase(handle);
}

void Images::report(LocalReporter& reporter, const User& user, const HostTrace& destroyed_at) {
  reporter.report({Kind::use_after_free, user.activity->key(user.who), destroyed_at.hash()}, [&] {
    return Finding{
        .message = "a texture or surface object is destroyed while " + user.activity->name() + " may still use it",
        .kernel = user.activity->kernel_name(),
        .help = "unlike cudaFree, destroying it waits for no kernel: call cudaStreamSynchronize first",
        .places = {user.activity->place(user.who, "used"), destroyed_at.place("destroyed here")}};
  });
}

}  // namespace drywarp::check
