// Findings about what kernels ask of the runtime: output that a card would lose, and launches past its limit.
#pragma once

#include <driver_types.h>

#include "check/context.h"

namespace drywarp::check {

// All members may be called from any thread.
class DeviceCalls {
 public:
  explicit DeviceCalls(Process& process) : process_(process) {}

  void printed(Context& context, const Accessor& who, bool overflows);
  static void failed(Context& context, const Accessor& who, cudaError_t code);
  void process_exits();

 private:
  Process& process_;
  std::mutex mutex_;
  std::map<Agent, std::pair<std::shared_ptr<Activity>, Accessor>> printers_;  // the latest of each chain
};

}  // namespace drywarp::check
