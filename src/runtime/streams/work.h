// The kinds of work that streams and graphs put in order.
#pragma once

#include <functional>
#include <memory>
#include <variant>

#include "machine/external_call.h"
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
// null. It gets the task of this work, which is the parent of what it submits, and must not block.
struct Steps {
  std::function<TaskPtr(Task& own)> next;
};

// Work that the issuing thread does itself once its turn has come.
struct CallerTurn {};

using Work = std::variant<Marker, KernelLaunch, Copy, Fill, HostCall, Steps, CallerTurn, LibraryWork>;

// Who submits a task. Neither is set where the host does.
struct Origin {
  Task* parent = nullptr;                         // its Steps do
  const machine::ExternalCall* caller = nullptr;  // a kernel's thread does
};

inline bool waits_for_others(const Work& work) {
  const auto* call = std::get_if<LibraryWork>(&work);
  return call != nullptr && call->waits_for_others;
}

}  // namespace drywarp::runtime
