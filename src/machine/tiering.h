// Decides when a routine is worth compiling.
#pragma once

#include <atomic>
#include <memory>

#include "machine/routine.h"
#include "support/settings.h"

namespace drywarp::machine {

class Tiering {
 public:
  // The interpreter reports once in this many steps.
  static constexpr int32_t sample_period = 4096;

  // How far a launch has come.
  struct Outlook {
    uint64_t launch;
    double expected_growth;  // all its work, over the work so far
  };

  Tiering(Settings::Engine engine, std::unique_ptr<Compiler> compiler);

  // The code to run, or null to interpret. With Engine::jit this compiles it, and throws an Error if it cannot.
  const CompiledRoutine* code_for(Routine& routine, Geometry geometry) {
    const CompiledRoutine* code = routine.tier(geometry).code.load(std::memory_order_acquire);
    return code != nullptr || engine_ != Settings::Engine::jit ? code : compile_now(routine, geometry);
  }

  // Compiles, on the calling thread, once interpreting has cost or is going to cost more than that would.
  void sample(Routine& routine, Geometry geometry, const Outlook& outlook);

 private:
  const CompiledRoutine* compile_now(Routine& routine, Geometry geometry);

  Settings::Engine engine_;
  std::unique_ptr<Compiler> compiler_;
  std::atomic_flag warned_;
};

}  // namespace drywarp::machine
