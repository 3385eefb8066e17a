#include "machine/program/late_sums.h"

#include "isa/memory/atomic.h"

namespace drywarp::machine {
namespace {

bool is_load_or_store(const Step& step) {
  const ptx::Opcode opcode = step.operation.instruction->opcode;
  return opcode == ptx::Opcode::ld || opcode == ptx::Opcode::st;
}

bool may_reach_counters(const Step& step) {
  const ptx::Instruction& instruction = *step.operation.instruction;
  const ptx::Space space = instruction.space();
  return is_load_or_store(step) && (space == ptx::Space::global || space == ptx::Space::generic) &&
         !instruction.has(ptx::Modifier::nc);  // which is for what no thread writes
}

bool is_deferrable(const Step& step) { return isa::find_deferred_addition(*step.operation.instruction) != nullptr; }

bool fits_in_tail(const Step& step) {
  using enum ptx::Modifier;
  const ptx::Instruction& instruction = *step.operation.instruction;
  if (step.action != Action::compute && step.action != Action::converge) {
    return step.action == Action::branch || step.action == Action::repeat || step.action == Action::exit ||
           step.action == Action::barrier;
  }
  if (!is_load_or_store(step)) {
    return instruction.effect() == ptx::Effect::none || is_deferrable(step) ||
           std::ranges::count(std::array{ptx::Opcode::special, ptx::Opcode::shfl, ptx::Opcode::vote,
                                         ptx::Opcode::activemask, ptx::Opcode::redux, ptx::Opcode::warp_sync},
                              instruction.opcode) != 0;
  }
  if (instruction.space() == ptx::Space::shared_cluster) return false;
  if (instruction.has(acquire) || instruction.has(release)) return false;
  return !may_reach_counters(step) || !(instruction.has(volatile_) || instruction.has(relaxed));
}

}  // namespace

void defer_late_sums(std::span<Step> steps, std::deque<isa::Operation>& accesses) {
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
    if (is_deferrable(step)) step.operation.run = isa::find_deferred_addition(*step.operation.instruction);
    if (!may_reach_counters(step)) continue;
    step.operation = isa::after_pending_sums(accesses.emplace_back(step.operation));
    step.tests_for_sums = true;
  }
}

}  // namespace drywarp::machine
