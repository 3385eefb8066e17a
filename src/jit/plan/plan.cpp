#include "jit/plan/plan.h"

#include "jit/plan/likely_spaces.h"
#include "machine/program/kernel.h"

namespace drywarp::jit {
namespace {

using machine::Action;
using Kind = machine::CompiledRoutine::SideExit::Kind;

// In instructions. A region ends at the first chance after the usual size, but keeps a loop whole up to the greatest.
constexpr uint32_t usual_region_size = 400;
constexpr uint32_t max_region_size = 1600;

bool names_whole_warp(const machine::Step& step) {
  if (step.guarded) return false;
  if (step.convergence == isa::Convergence::whole_warp) return true;
  const ptx::Operand& members = step.operation.instruction->sources.back();
  return members.is_immediate() && isa::Mask(members.value) == isa::all_lanes;
}

std::optional<uint32_t> find(const std::map<uint32_t, uint32_t>& side_exits, uint32_t key) {
  const auto found = side_exits.find(key);
  return found == side_exits.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

Plan::Plan(const machine::Routine& routine, machine::Geometry geometry, machine::BlockChoice blocks)
    : routine_(routine),
      code_(routine.code()),
      geometry_(geometry),
      blocks_(std::move(blocks)),
      divergence_(routine, geometry),
      likely_spaces_(find_likely_spaces(code_.body)) {
  choose_regions();
  add_side_exit({Kind::finished});
  add_entry(0);
  for (BasicBlockId block = 0; block < code_.blocks.size(); ++block) {
    add_side_exits(block);
    add_jumps(block);
  }
  assign_spill_slots();
  find_registers_that_spill_at_once();
}

bool Plan::allows(machine::Liberty liberty) const { return routine_.kernel().policy().allows(liberty); }

void Plan::guess_shapes() {
  if (allows(machine::Liberty::likely_shapes)) likely_shapes_ = isa::guess_shapes(code_.body, geometry_);
}

void Plan::choose_regions() {
  const auto size = [&](BasicBlockId first, BasicBlockId last) {
    return code_.blocks[last].end - code_.blocks[first].first;
  };
  std::vector<BasicBlockId> piece_ends(code_.blocks.size());
  for (BasicBlockId block = 0; block < code_.blocks.size(); ++block) {
    piece_ends[block] = block + 1;
    if (!code_.blocks[block].is_latch) continue;
    const BasicBlockId header = code_.terminator(block).targets[0];
    if (size(header, block) <= max_region_size && block - header < Region::max_blocks) piece_ends[header] = block + 1;
  }
  for (BasicBlockId block = 0; block < code_.blocks.size(); block = piece_ends[block]) {
    const BasicBlockId end = piece_ends[block];
    const bool fits = !regions_.empty() && size(regions_.back().first, block - 1) < usual_region_size &&
                      size(regions_.back().first, end - 1) <= max_region_size &&
                      end - regions_.back().first <= Region::max_blocks;
    if (!fits) regions_.push_back({.first = block});
    regions_.back().end = end;
  }
}

size_t Plan::region_of(BasicBlockId block) const {
  return size_t(std::ranges::upper_bound(regions_, block, {}, &Region::first) - regions_.begin() - 1);
}

bool Plan::may_miss_lanes(BasicBlockId block) const {
  return !routine_.function().is_kernel || !divergence_.facts(block).waiting.empty();
}

std::vector<BasicBlockId> Plan::successors(BasicBlockId block) const {
  const Action action = routine_.terminator(block).action;
  const bool goes_on = action == Action::branch || action == Action::repeat ||
                       (action == Action::exit && routine_.function().is_kernel) || skips_barrier(block);
  std::vector<Divergence::Route> routes =
      goes_on && !leaves_out(block) ? divergence_.routes(block) : std::vector<Divergence::Route>{};
  if (divergence_.facts(block).may_be_empty) routes.push_back(divergence_.route_past(block));
  std::vector<BasicBlockId> blocks;
  for (const Divergence::Route& route : routes) {
    if (route.next) blocks.push_back(*route.next);
  }
  return blocks;
}

Boundary Plan::boundary(BasicBlockId block, ptx::RegisterSet live) const {
  const std::set<BasicBlockId>& waiting = divergence_.facts(block).waiting;
  for (const BasicBlockId other : waiting) {
    ptx::RegisterSet both;
    std::ranges::set_union(live, routine_.liveness().into(other), std::back_inserter(both));
    live = std::move(both);
  }
  return {{waiting.begin(), waiting.end()}, std::move(live)};
}

const Boundary& Plan::add_entry(BasicBlockId block) {
  const auto [entry, is_new] = entries_.try_emplace(block);
  if (is_new) entry->second = boundary(block, routine_.liveness().into(block));
  return entry->second;
}

uint32_t Plan::add_side_exit(PlannedSideExit side_exit) {
  side_exits_.push_back(std::move(side_exit));
  return uint32_t(side_exits_.size() - 1);
}

void Plan::add_interpreter_exit(BasicBlockId block, uint32_t step) {
  interpreted_[step] =
      add_side_exit({Kind::interpret, step, 0, boundary(block, routine_.liveness().before(code_, step))});
}

void Plan::add_side_exits(BasicBlockId block) {
  const ptx::BasicBlock& range = code_.blocks[block];
  const uint32_t last = range.end - 1;
  const ptx::Instruction& terminator = code_.terminator(block);
  const Action action = routine_.steps()[last].action;
  const bool is_native = action == Action::branch || (action == Action::exit && routine_.function().is_kernel);
  if (leaves_out(block)) {
    add_interpreter_exit(block, range.first);
    for (const BasicBlockId target : terminator.targets) {
      if (!is_native && !leaves_out(target)) add_entry(target);
    }
    return;
  }

  for (uint32_t at = range.first; at < range.end; ++at) {
    if (divergence_.assumes_no_sign(code_.body.instructions[at])) add_interpreter_exit(block, at);
  }
  bool may_miss = may_miss_lanes(block);
  for (uint32_t at = range.first; may_miss && at < range.end; ++at) {
    const machine::Step& step = routine_.steps()[at];
    if (step.action != Action::converge) continue;
    add_interpreter_exit(block, at);
    may_miss = !names_whole_warp(step);
  }

  if (action == Action::barrier && routine_.steps()[last].description().barrier.is_syncthreads) {
    const Kind kind = terminator.results.empty() ? Kind::barrier : Kind::vote;
    barriers_[block] = add_side_exit({kind, last, terminator.targets[0], add_entry(terminator.targets[0])});
    if (may_miss) add_interpreter_exit(block, last);
  } else if (!is_native) {
    add_interpreter_exit(block, last);
    for (const BasicBlockId target : terminator.targets) add_entry(target);
  }
  if (routine_.steps()[last].rounds_in_turn != 0)
    pauses_[block] = add_side_exit({Kind::pause, last, terminator.targets[0], add_entry(terminator.targets[0])});
}

void Plan::add_jumps(BasicBlockId block) {
  const Region& region = regions_[region_of(block)];
  for (const BasicBlockId next : successors(block)) {
    if (!region.contains(next) && !jumps_.contains(next))
      jumps_[next] = add_side_exit({Kind::jump, code_.blocks[next].first, next, add_entry(next)});
  }
}

std::optional<uint32_t> Plan::exit_to_interpret(uint32_t step) const { return find(interpreted_, step); }
std::optional<uint32_t> Plan::exit_at_barrier(BasicBlockId block) const { return find(barriers_, block); }

bool Plan::skips_barrier(BasicBlockId block) const {
  const machine::Step& step = routine_.terminator(block);
  return geometry_.is_one_warp && step.action == Action::barrier && step.description().barrier.is_syncthreads &&
         code_.terminator(block).results.empty() && allows(machine::Liberty::lone_barriers);
}

std::optional<BasicBlockId> Plan::entry_after_call(const PlannedSideExit& side_exit) const {
  if (side_exit.kind != Kind::interpret || routine_.steps()[side_exit.step].action != Action::call ||
      !allows(machine::Liberty::direct_calls))
    return std::nullopt;
  const Divergence::Route route = divergence_.routes(code_.block_of(side_exit.step))[0];
  const auto entry = route.has_lanes ? entries_.find(*route.next) : entries_.end();
  return entry != entries_.end() && entry->second.waiting == side_exit.boundary.waiting ? route.next : std::nullopt;
}

void Plan::assign_spill_slots() {
  spill_slots_ = routine_.registers().offsets;
  size_ = routine_.registers().size;
  const auto allot = [&](const Boundary& boundary) {
    for (const Register reg : boundary.live) {
      const LaneShape& shape = divergence_.shape(reg);
      if (!shape.is_linear() || spill_slots_[reg] >= routine_.registers().size) continue;
      spill_slots_[reg] = size_;
      size_ += uint32_t(sizeof(uint64_t)) * shape.rows * (shape.is_extended() ? 2 : 1);
    }
  };
  for (const auto& [block, entry] : entries_) allot(entry);
  for (const PlannedSideExit& side_exit : side_exits_) allot(side_exit.boundary);
  masks_ = size_;
  size_ = spill_slot_of_mask(BasicBlockId(code_.blocks.size()));
}

// Those that a loop with a pause or a barrier carries and does not write, unless a loop without either writes them.
void Plan::find_registers_that_spill_at_once() {
  spill_at_once_.resize(code_.body.registers.size());
  std::vector<bool> is_busy(spill_at_once_.size());
  std::vector<BasicBlockId> latest_writer(spill_at_once_.size());  // the latch of the latest loop that writes it
  for (BasicBlockId latch = 0; latch < code_.blocks.size(); ++latch) {
    if (!code_.blocks[latch].is_latch) continue;
    const BasicBlockId header = code_.terminator(latch).targets[0];
    const bool side_exits =
        pauses_.contains(latch) || std::any_of(barriers_.lower_bound(header), barriers_.upper_bound(latch),
                                               [&](const auto& barrier) { return !skips_barrier(barrier.first); });
    for (uint32_t at = code_.blocks[header].first; at < code_.blocks[latch].end; ++at) {
      code_.body.instructions[at].for_each_definition([&](Register reg) {
        latest_writer[reg] = latch;
        if (!side_exits) is_busy[reg] = true;
      });
    }
    const auto entry = entries_.find(header);
    if (!side_exits || entry == entries_.end()) continue;
    for (const Register reg : entry->second.live) {
      if (latest_writer[reg] != latch) spill_at_once_[reg] = true;
    }
  }
  for (Register reg = 0; reg < is_busy.size(); ++reg) spill_at_once_[reg] = spill_at_once_[reg] && !is_busy[reg];
}

}  // namespace drywarp::jit
