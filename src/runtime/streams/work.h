// The kinds of work that streams and graphs put in order.
#pragma once

#include <functional>
#include <memory>
#include <variant>

#include "runtime/memory/transfer.h"
#include "runtime/modules/kernel_launch.h"
#include "runtime/streams/library_work.h"

namespace drywarp::runtime {

class Task;
using TaskPtr = std::shared_ptr<Task>;

// Nothing but a place in the order, and the time at which it was reached.
struct Marker {};

// One of the two is set. Only a callback still runs after a fault, which it is told of.
struct HostCall {
  cudaHostFn_t function = nullptr;
  std::function<void(cudaError_t)> callback;
  void* argument = nullptr;
};

// Work that unfolds as it runs: `next` is called whenever the task that it last returned is done, until it returns
// null. It must not block.
struct Steps {
  std::function<TaskPtr()> next;
};

// Work that the issuing thread does itself once its turn has come.
struct CallerTurn {};

using Work = std::variant<Marker, KernelLaunch, Copy, Fill, HostCall, Steps, CallerTurn, LibraryWork>;

inline bool waits_for_others(const Work& work) {
  const auto* call = std::get_if<LibraryWork>(&work);
  return call != nullptr && call->waits_for_others;
}

}  // namespace drywarp::runtime
