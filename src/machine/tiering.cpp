#include "machine/tiering.h"

#include <fmt/core.h>

#include <utility>

#include "support/error.h"
#include "support/report.h"

namespace drywarp::machine {
namespace {

// Compiling, in interpreted steps that take as long.
constexpr double fixed_cost = 700'000;
constexpr double cost_per_instruction = 30'000;

void publish(Tier& tier, std::unique_ptr<CompiledRoutine> code) {
  tier.settled = code != nullptr;
  tier.owned = std::move(code);
  tier.code.store(tier.owned.get(), std::memory_order_release);
}

}  // namespace

Tiering::Tiering(Settings::Engine engine, std::unique_ptr<Compiler> compiler)
    : engine_(engine), compiler_(std::move(compiler)) {}

const CompiledRoutine* Tiering::compile_now(Routine& routine, Geometry geometry) {
  if (!compiler_) throw Error("this machine has no compiler; use --engine interpreter");
  Tier& tier = routine.tier(geometry);
  const std::scoped_lock lock(tier.mutex);
  if (!tier.owned) publish(tier, compiler_->find_cached(routine, geometry));
  if (!tier.owned) publish(tier, compiler_->compile(routine, geometry));
  return tier.owned.get();
}

void Tiering::sample(Routine& routine, Geometry geometry, const Outlook& outlook) {
  if (engine_ != Settings::Engine::automatic || !compiler_) return;
  Tier& tier = routine.tier(geometry);
  // While one thread compiles, the others go on interpreting.
  const std::unique_lock lock(tier.mutex, std::try_to_lock);
  if (!lock || tier.settled) return;

  try {
    if (tier.steps == 0) publish(tier, compiler_->find_cached(routine, geometry));
    if (std::exchange(tier.launch, outlook.launch) != outlook.launch) tier.steps_before_launch = tier.steps;
    tier.steps += sample_period;
    const double expected =
        double(tier.steps_before_launch) + double(tier.steps - tier.steps_before_launch) * outlook.expected_growth;
    const double cost = fixed_cost + cost_per_instruction * double(routine.steps().size());
    if (!tier.settled && expected > cost) publish(tier, compiler_->compile(routine, geometry));
  } catch (const Error& error) {
    tier.settled = true;
    if (!warned_.test_and_set())
      report_warning(fmt::format("{}\n  The slower interpreter runs the code instead.", error.what()));
  }
}

}  // namespace drywarp::machine
