#include "jit/plan/scalar_loops.h"

#include <set>

#include "jit/plan/access_groups.h"
#include "machine/program/kernel.h"

namespace drywarp::jit {
namespace {

// Rough times of a round, in half cycles.
struct RoundCost {
  unsigned for_warp = 0;
  unsigned for_lane = 0;

  void operator+=(RoundCost more) {
    for_warp += more.for_warp;
    for_lane += more.for_lane;
  }
};

constexpr RoundCost arithmetic_cost{2, 1}, regular_access_cost{6, 3}, scattered_access_cost{120, 3};
// Scalar code mispredicts where lanes differ.
constexpr RoundCost divergent_branch_cost{6, 8};
// Fewer are not worth the time to compile.
constexpr unsigned least_lanes = 3;

// Nothing if scalar code cannot have the step.
std::optional<RoundCost> cost_of(const Plan& plan, uint32_t at) {
  const machine::Step& step = plan.routine().steps()[at];
  const ptx::Instruction& instruction = *step.operation.instruction;
  if (step.action == isa::Action::branch || step.action == isa::Action::exit)
    return plan.divergence().is_uniform(instruction.guard) ? arithmetic_cost : divergent_branch_cost;
  bool has_quads = false;
  const auto note = [&](Register reg) { has_quads |= plan.routine().storage_of(reg) == ptx::Storage::quad_word; };
  instruction.for_each_use(note);
  instruction.for_each_definition(note);
  const isa::Description description = isa::describe(instruction);
  if (step.action != isa::Action::compute || step.guarded || has_quads) return std::nullopt;
  if (description.unit == isa::Unit::special)
    return plan.divergence().result_shape(instruction).is_uniform() ? std::optional(arithmetic_cost) : std::nullopt;
  if (instruction.effect() == ptx::Effect::none) return arithmetic_cost;

  const isa::Access* access = description.load_or_store();
  if (access == nullptr || access->is_ordered()) return std::nullopt;
  if (!instruction.sources[0].is_register())
    return access->reads && access->space != ptx::Space::local && !access->may_be_global()
               ? std::optional(arithmetic_cost)
               : std::nullopt;
  const Register address = instruction.sources[0].index;
  if ((access->space == ptx::Space::generic ? plan.likely_space(address) : access->space) == ptx::Space::local)
    return std::nullopt;
  // Other lanes could tell that a store comes early, unless the kernel does not even know which share its warp.
  if (access->writes && !plan.routine().kernel().regrouping().threads_work_alone()) return std::nullopt;
  const bool is_scattered = !plan.likely_shape(address).is_linear() && find_access_group(plan, at)[0] == at;
  return is_scattered ? scattered_access_cost : regular_access_cost;
}

bool has_simple_exits(const Plan& plan, const ScalarLoop& loop) {
  const Divergence::BlockFacts& at_latch = plan.divergence().facts(loop.latch());
  const std::set<BasicBlockId>& at_header = plan.divergence().facts(loop.blocks.first).waiting;
  if (!at_latch.may_be_empty || (!at_header.empty() && loop.blocks.contains(*at_header.begin()))) return false;
  for (BasicBlockId block = loop.blocks.first; block < loop.latch(); ++block) {
    const bool exits = plan.routine().terminator(block).action == isa::Action::exit;
    if (exits && !at_latch.may_lack_lanes) return false;
    for (const BasicBlockId target : plan.routine().code().terminator(block).targets) {
      if (!loop.blocks.contains(target) && !at_latch.waiting.contains(target)) return false;
    }
  }
  return true;
}

}  // namespace

std::optional<ScalarLoop> find_scalar_loop(const Plan& plan, BasicBlockId header) {
  const ptx::Code& code = plan.routine().code();
  if (!code.blocks[header].is_header || !plan.allows(machine::Liberty::scalar_loops)) return std::nullopt;
  BasicBlockId latch = header;
  while (!code.blocks[latch].is_latch) ++latch;
  ScalarLoop loop{{header, latch + 1}};
  const machine::Step& repeat = plan.routine().terminator(latch);
  if (repeat.round_price != machine::ordinary_round || repeat.rounds_in_turn != 0 ||
      code.terminator(latch).targets[0] != header || plan.region_of(header) != plan.region_of(latch) ||
      !has_simple_exits(plan, loop))
    return std::nullopt;

  RoundCost cost;
  std::set<Register> addresses, changed;
  for (uint32_t at = code.blocks[header].first; at < code.blocks[latch].first; ++at) {
    const auto more = cost_of(plan, at);
    bool carries_row = false;
    code.body.instructions[at].for_each_definition([&](Register reg) {
      const LaneShape& shape = plan.divergence().shape(reg);
      if (!shape.is_linear()) changed.insert(reg);
      carries_row |= shape.is_linear() && !shape.is_scalar() && plan.routine().liveness().is_live_into(header, reg);
    });
    if (!more || carries_row || plan.exit_to_interpret(at)) return std::nullopt;
    cost += *more;
    const machine::Step& step = plan.routine().steps()[at];
    const isa::Access* access = step.operation.definition != nullptr ? step.description().load_or_store() : nullptr;
    if (access != nullptr && access->may_be_global()) addresses.insert(code.body.instructions[at].sources[0].index);
  }
  for (const Register reg : addresses) {
    if (changed.contains(reg) && plan.routine().liveness().is_live_into(header, reg)) loop.cursors.push_back(reg);
  }
  loop.max_lanes = cost.for_warp / cost.for_lane;
  return loop.max_lanes >= least_lanes ? std::optional(loop) : std::nullopt;
}

}  // namespace drywarp::jit
