#include "machine/program/deferred_atomics.h"

#include "isa/memory/deferred_atomics.h"
#include "machine/observer.h"

namespace drywarp::machine {
namespace {

bool has_effects(const Step& step) { return step.operation.definition != nullptr; }

// The texture path is for what no thread writes.
bool may_reach_counters(const Step& step) {
  const isa::Access* access = has_effects(step) ? step.description().load_or_store() : nullptr;
  return access != nullptr && access->may_be_global() && access->ordering.proxy == isa::Proxy::generic;
}

bool is_deferrable(const Step& step) { return has_effects(step) && step.operation.definition->deferred != nullptr; }

bool fits_in_tail(const Step& step) {
  if (!has_effects(step) || is_deferrable(step) || Probe::shortcut_of(*step.operation.instruction) != nullptr)
    return true;
  const isa::Description& description = step.description();
  if (const isa::Access* access = description.load_or_store()) {
    const isa::Order strongest = may_reach_counters(step) ? isa::Order::uncached : isa::Order::relaxed;
    return access->space != ptx::Space::shared_cluster && access->ordering.order <= strongest;
  }
  using enum isa::Unit;
  return std::ranges::count(std::array{special, vote, crossbar, warp_barrier}, description.unit) != 0 ||
         std::ranges::count(std::array{Action::branch, Action::repeat, Action::exit, Action::barrier}, step.action) !=
             0;
}

}  // namespace

void defer_atomics(std::span<Step> steps) {
  auto tail = uint32_t(steps.size());
  while (tail > 0 && fits_in_tail(steps[tail - 1])) --tail;
  for (uint32_t at = tail; at < steps.size(); ++at) {
    if (steps[at].action == Action::repeat && steps[at].next[0] < tail) tail = at + 1;
  }
  const std::span late = steps.subspan(tail);
  auto first = uint32_t(std::ranges::find_if(late, is_deferrable) - late.begin()) + tail;
  for (uint32_t at = first; at < steps.size(); ++at) {
    if (steps[at].action == Action::repeat) first = std::min(first, steps[at].next[0]);
  }
  // Threads need not keep in step, so those that they meet may be anywhere in the kernel.
  const auto meets_others = [](const Step& step) {
    return step.action == Action::barrier || step.action == Action::converge;
  };
  if (std::ranges::any_of(steps.subspan(first), meets_others)) {
    if (tail != 0) return;
    first = 0;
  }
  for (Step& step : steps.subspan(first)) {
    if (is_deferrable(step)) step.operation.run = step.operation.definition->deferred;
    if (!may_reach_counters(step)) continue;
    step.operation.run = isa::access_after_deferred;
    step.tests_for_deferred = true;
  }
}

}  // namespace drywarp::machine
