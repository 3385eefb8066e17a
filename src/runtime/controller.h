// Where a debugger plugs into the runtime. It can work beside an observer.
#pragma once

#include <functional>

#include "machine/launch.h"
#include "runtime/memory/transfer.h"

namespace drywarp::runtime {

class Device;

// A process has at most one, which is never destroyed. Members are called from any thread, and only `call_ends` may
// wait. While there is one, released memory keeps its contents until Memory::give_back_retained.
class Controller {
 public:
  // Tells the observer that the launch starts, with this kernel in the place of its own.
  using Observe = std::function<std::shared_ptr<machine::GridObserver>(machine::Kernel&)>;

  virtual ~Controller() = default;

  // Null without one.
  static Controller* get() { return installed_; }
  // Before the runtime's first use.
  static void install(Controller* controller) { installed_ = controller; }

  // Returns whether it runs the launch in the machine's place. If so it calls `observe` once, where there is an
  // observer.
  virtual bool takes_over(Device& device, machine::Launch& launch, Observe observe) = 0;
  // Before a copy or a fill.
  virtual void overwrites(const Memory& memory, const Rows& rows, const Extent& extent) = 0;
  virtual void released(const Allocation& allocation) = 0;
  // From now on, the addresses of what was released may be used again.
  virtual void allocates() = 0;
  // After every call of the runtime API, with no lock held.
  virtual void call_ends() = 0;

 private:
  static inline Controller* installed_ = nullptr;
};

}  // namespace drywarp::runtime
