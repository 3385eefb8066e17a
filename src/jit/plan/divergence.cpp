#include "jit/plan/divergence.h"

#include <tuple>
#include <utility>

namespace drywarp::jit {

using machine::Action;

Divergence::Divergence(const machine::Routine& routine, machine::Geometry geometry)
    : routine_(routine),
      code_(routine.code()),
      geometry_(geometry),
      shapes_(code_.body.registers.size()),
      blocks_(code_.blocks.size()),
      definitions_(shapes_.size()),
      was_extended_(shapes_.size()) {
  for (const ptx::Instruction& instruction : code_.body.instructions)
    instruction.for_each_definition([&](Register reg) { ++definitions_[reg]; });
  blocks_[0].may_lack_lanes = !routine.function().is_kernel || !geometry.whole_warps;
  for (bool changed = true; changed;) {
    changed = false;
    for (BasicBlockId block = 0; block < blocks_.size(); ++block) {
      changed |= update_shapes(block);
      changed |= update_successors(block);
    }
  }
}

bool Divergence::assumes_no_sign(const ptx::Instruction& instruction) const {
  return instruction.type() == ptx::Type::s32 && isa::assumes_no_sign(instruction, source_shapes(instruction, shapes_));
}

size_t Divergence::indexed_source(const ptx::Instruction& instruction) const {
  const std::vector<LaneShape> sources = source_shapes(instruction, shapes_);
  auto indexed = std::ranges::find_if(sources, &LaneShape::is_extended);
  if (indexed == sources.end())
    indexed = std::ranges::find_if(sources, [](const LaneShape& source) { return source.rows_with_stride(0) == 0; });
  return size_t(indexed - sources.begin());
}

LaneShape Divergence::result_shape(const ptx::Instruction& instruction) const {
  const std::vector<LaneShape> sources = source_shapes(instruction, shapes_);
  if (std::ranges::count(sources, LaneShape::Kind::unknown, &LaneShape::kind) != 0) return {};
  const LaneShape result = infer_shape(instruction, sources, geometry_);
  // A predicate is one bit or a mask, and 128-bit registers stay in memory.
  const auto cannot_hold = [&](const ptx::Operand& operand) {
    const auto storage = operand.is_register() ? routine_.storage_of(operand.index) : ptx::Storage::word;
    return storage == ptx::Storage::quad_word || (storage == ptx::Storage::predicate && !result.is_uniform());
  };
  return std::ranges::any_of(instruction.results, cannot_hold) ? LaneShape::varying() : result;
}

bool Divergence::must_keep_idle_lanes(BasicBlockId block, Register reg) const {
  return std::ranges::any_of(facts(block).waiting,
                             [&](BasicBlockId other) { return routine_.liveness().is_live_into(other, reg); });
}

bool Divergence::update_shapes(BasicBlockId block) {
  bool changed = false;
  for (const ptx::Instruction& instruction : code_.instructions(block)) {
    if (instruction.results.empty()) continue;
    const LaneShape result = result_shape(instruction);
    if (result.kind == LaneShape::Kind::unknown) continue;
    instruction.for_each_definition([&](Register reg) {
      const bool blends = instruction.guard || must_keep_idle_lanes(block, reg);
      const LaneShape written = blends ? join(LaneShape::varying(UINT64_MAX), result) : result;
      // Only registers with several definitions can close a cycle, so the others need not remember a hopeful guess.
      // The others forget it once: when an index that seemed unable to wrap turns out to need an extension.
      const bool starts_over = written.is_extended() && !was_extended_[reg];
      if (starts_over) was_extended_[reg] = true;
      const LaneShape joined =
          (definitions_[reg] == 1 && !blends) || starts_over ? written : join(shapes_[reg], written);
      changed |= std::exchange(shapes_[reg], joined) != joined;
    });
  }
  return changed;
}

Divergence::Route Divergence::route(BasicBlockId from, std::span<const BasicBlockId> targets, bool all_to_one) const {
  const std::set<BasicBlockId>& waiting = facts(from).waiting;
  std::optional<BasicBlockId> next = waiting.empty() ? std::nullopt : std::optional(*waiting.begin());
  for (const BasicBlockId target : targets) next = std::min(next.value_or(target), target);
  return {next, all_to_one && !targets.empty() && next == targets[0]};
}

std::vector<Divergence::Route> Divergence::routes(BasicBlockId block) const {
  const ptx::Instruction& last = code_.terminator(block);
  const Action action = routine_.terminator(block).action;
  if (action == Action::barrier) return {{last.targets[0], true}};
  if (action == Action::branch_by_table || !is_uniform(last.guard)) return {route(block, last.targets, false)};
  std::vector<Route> all;
  all.reserve(last.targets.size() + 1);
  for (const BasicBlockId& target : last.targets) all.push_back(route(block, {&target, 1}, true));
  if (action == Action::exit) all.push_back(route_past(block));
  return all;
}

bool Divergence::update_successors(BasicBlockId block) {
  const ptx::Instruction& last = code_.terminator(block);
  const Action action = routine_.terminator(block).action;
  bool changed = false;
  const auto follow = [&](const Route& route, std::span<const BasicBlockId> targets, bool keeps_waiting,
                          bool loses_lanes) {
    if (!route.next) return;
    BlockFacts& next = blocks_[*route.next];
    const auto before = std::tuple(next.waiting.size(), next.may_be_empty, next.may_lack_lanes);
    if (keeps_waiting) next.waiting.insert(facts(block).waiting.begin(), facts(block).waiting.end());
    next.waiting.insert(targets.begin(), targets.end());
    next.waiting.erase(*route.next);
    next.may_be_empty |= !route.has_lanes;
    next.may_lack_lanes |= loses_lanes || facts(block).may_lack_lanes;
    changed |= before != std::tuple(next.waiting.size(), next.may_be_empty, next.may_lack_lanes);
  };

  const std::vector<Route> all = routes(block);
  const bool splits = action == Action::branch_by_table || !is_uniform(last.guard);
  for (size_t i = 0; i < all.size(); ++i) {
    const bool goes_on = i < last.targets.size();
    const std::span targets = splits ? std::span(last.targets) : std::span(last.targets).subspan(i, goes_on ? 1 : 0);
    follow(all[i], targets, action != Action::barrier, action == Action::exit && (splits || !goes_on));
  }
  if (facts(block).may_be_empty) follow(route_past(block), {}, true, false);
  return changed;
}

}  // namespace drywarp::jit
