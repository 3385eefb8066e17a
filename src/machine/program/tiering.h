// Decides when a routine is worth compiling, and which of its blocks.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>

#include "machine/policy.h"
#include "machine/program/routine.h"
#include "support/settings.h"

namespace drywarp::machine {

class Tiering {
 public:
  // The interpreter reports once in this many steps, and baseline code as often.
  static constexpr int32_t sample_period = 4096;

  // How far a launch has come.
  struct Outlook {
    uint64_t launch;
    uint64_t clusters;
    uint64_t started;
    double backlog;  // see Launch
    // If not null, this keeps the routine alive, so compiling may go on after the launch.
    const std::shared_ptr<void>& owner;
  };

  // `cores_changed` is called when a thread begins or ends compiling.
  Tiering(const Settings& settings, const Policy& policy, std::unique_ptr<Compiler> compiler,
          std::function<void()> cores_changed);
  ~Tiering();

  // How many threads should run kernels now. One that had to share its core would keep all the others waiting.
  unsigned threads_to_use() const {
    const unsigned compiling = compiling_threads_.load(std::memory_order_relaxed);
    return threads_ > cores_ || compiling == 0 ? threads_ : std::max(cores_, compiling + 1) - compiling;
  }

  // The code to run, or null to interpret. With Engine::jit this compiles it, and throws an Error if it cannot.
  const CompiledRoutine* code_for(Routine& routine, Geometry geometry) {
    const CompiledRoutine* code = routine.tier(geometry).code.load(std::memory_order_acquire);
    return code != nullptr || engine_ != Settings::Engine::jit ? code : compile_now(routine, geometry);
  }

  // Has the routine compiled, once running it as it is has cost or is going to cost more than that would.
  void sample(Routine& routine, Geometry geometry, Stage spender, const Outlook& outlook);

 private:
  const CompiledRoutine* compile_now(Routine& routine, Geometry geometry);
  void consider_baseline(Routine& routine, Geometry geometry);
  void consider_optimizing(Routine& routine, Geometry geometry, const Outlook& outlook);
  void warn(const std::exception& error);
  // Null where it fails, which is only worth a warning.
  std::unique_ptr<CompiledRoutine> try_to_compile(const Routine& routine, Geometry geometry, const BlockChoice& blocks);
  bool compile_in_background(Routine& routine, Geometry geometry, BlockChoice blocks, std::shared_ptr<void> owner);

  const Settings::Engine engine_;
  const unsigned threads_;
  const unsigned cores_ = usable_cores();
  const bool must_repeat_;  // so no thread of its own may compile
  std::unique_ptr<Compiler> compiler_;
  std::function<void()> cores_changed_;
  std::atomic<bool> has_compiled_ = false;
  std::atomic_flag warned_;

  std::mutex mutex_;
  std::condition_variable compiled_;
  std::atomic<unsigned> compiling_threads_ = 0;
};

}  // namespace drywarp::machine
