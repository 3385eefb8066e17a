#include "jit/plan/unmasked_clones.h"

#include "machine/observer.h"

namespace drywarp::jit {
namespace {

// In instructions. Longer routines are mostly a library's, which has its own code for whole tiles, and slow to compile
// as it is.
constexpr size_t max_cloned_routine = 600;

// A clone is worth its time to compile if it saves a mask for so many vector instructions.
constexpr size_t work_per_mask = 5;

// Scattered lanes cost too much for their mask to matter.
bool is_regular_access(const Plan& plan, const ptx::Instruction& instruction) {
  if (isa::describe(instruction).load_or_store() == nullptr) return false;
  const ptx::Operand& address = instruction.sources[0];
  return address.is_register() && plan.divergence().shape(address.index).is_linear();
}

}  // namespace

bool has_unmasked_clone(const Plan& plan, BasicBlockId block) {
  const ptx::Code& code = plan.routine().code();
  const Divergence& divergence = plan.divergence();
  if (code.body.instructions.size() > max_cloned_routine || divergence.has_all_lanes(block) || plan.leaves_out(block))
    return false;
  if (!plan.allows(machine::Liberty::unmasked_clones)) return false;
  size_t masks = 1;  // the block's own
  size_t work = 0;
  for (const ptx::Instruction& instruction : code.instructions(block)) {
    // The call of a probe takes more time than masks do.
    if (instruction.opcode == ptx::Opcode::probe && machine::Probe::shortcut_of(instruction) == nullptr) return false;
    if (is_regular_access(plan, instruction)) ++masks;
    instruction.for_each_definition([&](Register reg) {
      if (divergence.shape(reg).is_linear() || plan.routine().storage_of(reg) == ptx::Storage::predicate) return;
      ++(divergence.must_keep_idle_lanes(block, reg) ? masks : work);
    });
  }
  return work <= work_per_mask * masks;
}

bool can_be_repeated(const Plan& plan, BasicBlockId block, const ptx::Instruction& instruction) {
  bool overwrites = false;
  instruction.for_each_definition(
      [&](Register reg) { overwrites |= plan.routine().liveness().is_live_into(block, reg); });
  return !overwrites && (instruction.effect() == ptx::Effect::none || instruction.effect() == ptx::Effect::reads);
}

}  // namespace drywarp::jit
