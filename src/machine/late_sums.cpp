#include "machine/late_sums.h"

#include "isa/atomic.h"

namespace drywarp::machine {
namespace {

bool fits_in_tail(const Step& step) {
  const ptx::Instruction& instruction = *step.operation.instruction;
  if (step.action != Action::compute)
    return step.action == Action::branch || step.action == Action::repeat || step.action == Action::exit;
  const bool is_access = instruction.opcode == ptx::Opcode::ld || instruction.opcode == ptx::Opcode::st;
  const ptx::Space space = instruction.space();
  if (is_access && instruction.has(ptx::Modifier::nc)) return true;  // of what no thread writes
  return instruction.effect() == ptx::Effect::none || instruction.opcode == ptx::Opcode::special ||
         (is_access && (space == ptx::Space::shared || space == ptx::Space::local || space == ptx::Space::param)) ||
         isa::find_deferred_addition(instruction) != nullptr;
}

}  // namespace

void defer_late_sums(std::span<Step> steps) {
  auto tail = uint32_t(steps.size());
  while (tail > 0 && fits_in_tail(steps[tail - 1])) --tail;
  for (uint32_t at = tail; at < steps.size(); ++at) {
    if (steps[at].action == Action::repeat && steps[at].next[0] < tail) tail = at + 1;
  }
  for (Step& step : steps.subspan(tail)) {
    if (const isa::Handler deferred = isa::find_deferred_addition(*step.operation.instruction))
      step.operation.run = deferred;
  }
}

}  // namespace drywarp::machine
