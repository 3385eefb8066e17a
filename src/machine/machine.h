// The virtual GPU's processors: a pool of host threads that runs the blocks of all launches.
#pragma once

#include <memory>

#include "machine/launch.h"
#include "machine/memory/address_space.h"
#include "machine/program/compiled_routine.h"
#include "support/settings.h"

namespace drywarp::machine {

// Launches that have been submitted run side by side, and none can starve another: order is the runtime's business.
// Threads start with the first launch. All members may be called from any thread.
class Machine {
 public:
  // Uses the settings' engine and numbers of devices and threads. Without a compiler it can only interpret.
  Machine(const Settings& settings, const Policy& policy, std::unique_ptr<Compiler> compiler = nullptr);
  // Abandons what is still running. A machine that is never destroyed needs no care at exit.
  ~Machine();

  AddressSpace& memory();

  // Gives the process its ProgressReporter at the first launch. The machine must then never be destroyed.
  void report_progress();

  // Returns at once.
  void submit(Launch launch);

  // Ends a device's launches early, as a fault in any one of them does on a card. Each reports `failure`.
  void abort(unsigned device, const Failure& failure);

 private:
  class Dispatcher;
  std::unique_ptr<Dispatcher> dispatcher_;
};

}  // namespace drywarp::machine
