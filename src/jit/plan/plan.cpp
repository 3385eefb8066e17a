#include "jit/plan/plan.h"

#include "jit/plan/likely_runs.h"
#include "jit/plan/likely_spaces.h"
#include "machine/program/kernel.h"

namespace drywarp::jit {
namespace {

using machine::Action;
using Kind = machine::CompiledRoutine::Stop::Kind;

// In instructions. A region ends at the first chance after the usual size, but keeps a loop whole up to the greatest.
constexpr uint32_t usual_region_size = 400;
constexpr uint32_t max_region_size = 1600;

bool names_whole_warp(const machine::Step& step) {
  if (step.guarded) return false;
  if (step.convergence == isa::Convergence::whole_warp) return true;
  const ptx::Operand& members = step.operation.instruction->sources.back();
  return members.is_immediate() && isa::Mask(members.value) == isa::all_lanes;
}

std::optional<uint32_t> find(const std::map<uint32_t, uint32_t>& stops, uint32_t key) {
  const auto found = stops.find(key);
  return found == stops.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

Plan::Plan(const machine::Routine& routine, machine::Geometry geometry, machine::BlockChoice blocks)
    : routine_(routine),
      code_(routine.code()),
      geometry_(geometry),
      blocks_(std::move(blocks)),
      divergence_(routine, geometry),
      likely_spaces_(find_likely_spaces(code_.body)),
      likely_runs_(find_likely_runs(code_.body, divergence_)) {
  choose_regions();
  add_stop({Kind::finished});
  add_entry(0);
  for (BlockId block = 0; block < code_.blocks.size(); ++block) {
    add_stops(block);
    add_jumps(block);
  }
  assign_homes();
  find_registers_that_stay_at_home();
}

bool Plan::allows(machine::Liberty liberty) const { return routine_.kernel().program().policy().allows(liberty); }

void Plan::choose_regions() {
  const auto size = [&](BlockId first, BlockId last) { return code_.blocks[last].end - code_.blocks[first].first; };
  std::vector<BlockId> piece_ends(code_.blocks.size());
  for (BlockId block = 0; block < code_.blocks.size(); ++block) {
    piece_ends[block] = block + 1;
    if (!code_.blocks[block].is_latch) continue;
    const BlockId header = code_.terminator(block).targets[0];
    if (size(header, block) <= max_region_size && block - header < Region::max_blocks) piece_ends[header] = block + 1;
  }
  for (BlockId block = 0; block < code_.blocks.size(); block = piece_ends[block]) {
    const BlockId end = piece_ends[block];
    const bool fits = !regions_.empty() && size(regions_.back().first, block - 1) < usual_region_size &&
                      size(regions_.back().first, end - 1) <= max_region_size &&
                      end - regions_.back().first <= Region::max_blocks;
    if (!fits) regions_.push_back({.first = block});
    regions_.back().end = end;
  }
}

size_t Plan::region_of(BlockId block) const {
  return size_t(std::ranges::upper_bound(regions_, block, {}, &Region::first) - regions_.begin() - 1);
}

bool Plan::may_miss_lanes(BlockId block) const {
  return !routine_.function().is_kernel || !divergence_.facts(block).waiting.empty();
}

std::vector<BlockId> Plan::successors(BlockId block) const {
  const Action action = routine_.steps()[code_.blocks[block].end - 1].action;
  const bool goes_on =
      action == Action::branch || action == Action::repeat || (action == Action::exit && routine_.function().is_kernel);
  std::vector<Divergence::Route> routes =
      goes_on && !leaves_out(block) ? divergence_.routes(block) : std::vector<Divergence::Route>{};
  if (divergence_.facts(block).may_be_empty) routes.push_back(divergence_.route_past(block));
  std::vector<BlockId> blocks;
  for (const Divergence::Route& route : routes) {
    if (route.next) blocks.push_back(*route.next);
  }
  return blocks;
}

Boundary Plan::boundary(BlockId block, ptx::RegisterSet live) const {
  const std::set<BlockId>& waiting = divergence_.facts(block).waiting;
  for (const BlockId other : waiting) {
    ptx::RegisterSet both;
    std::ranges::set_union(live, routine_.liveness().into(other), std::back_inserter(both));
    live = std::move(both);
  }
  return {{waiting.begin(), waiting.end()}, std::move(live)};
}

const Boundary& Plan::add_entry(BlockId block) {
  const auto [entry, is_new] = entries_.try_emplace(block);
  if (is_new) entry->second = boundary(block, routine_.liveness().into(block));
  return entry->second;
}

uint32_t Plan::add_stop(PlannedStop stop) {
  stops_.push_back(std::move(stop));
  return uint32_t(stops_.size() - 1);
}

void Plan::add_interpreter_stop(BlockId block, uint32_t step) {
  interpreted_[step] = add_stop({Kind::interpret, step, 0, boundary(block, routine_.liveness().before(code_, step))});
}

void Plan::add_stops(BlockId block) {
  const ptx::BasicBlock& range = code_.blocks[block];
  const uint32_t last = range.end - 1;
  const ptx::Instruction& terminator = code_.terminator(block);
  const Action action = routine_.steps()[last].action;
  const bool is_native = action == Action::branch || (action == Action::exit && routine_.function().is_kernel);
  if (leaves_out(block)) {
    add_interpreter_stop(block, range.first);
    for (const BlockId target : terminator.targets) {
      if (!is_native && !leaves_out(target)) add_entry(target);
    }
    return;
  }

  for (uint32_t at = range.first; at < range.end; ++at) {
    if (divergence_.assumes_no_sign(code_.body.instructions[at])) add_interpreter_stop(block, at);
  }
  bool may_miss = may_miss_lanes(block);
  for (uint32_t at = range.first; may_miss && at < range.end; ++at) {
    const machine::Step& step = routine_.steps()[at];
    if (step.action != Action::converge) continue;
    add_interpreter_stop(block, at);
    may_miss = !names_whole_warp(step);
  }

  if (action == Action::barrier && routine_.steps()[last].description().barrier.is_syncthreads) {
    const Kind kind = terminator.results.empty() ? Kind::barrier : Kind::vote;
    barriers_[block] = add_stop({kind, last, terminator.targets[0], add_entry(terminator.targets[0])});
    if (may_miss) add_interpreter_stop(block, last);
  } else if (!is_native) {
    add_interpreter_stop(block, last);
    for (const BlockId target : terminator.targets) add_entry(target);
  }
  if (routine_.steps()[last].rounds_in_turn != 0)
    pauses_[block] = add_stop({Kind::pause, last, terminator.targets[0], add_entry(terminator.targets[0])});
}

void Plan::add_jumps(BlockId block) {
  const Region& region = regions_[region_of(block)];
  for (const BlockId next : successors(block)) {
    if (!region.contains(next) && !jumps_.contains(next))
      jumps_[next] = add_stop({Kind::jump, code_.blocks[next].first, next, add_entry(next)});
  }
}

std::optional<uint32_t> Plan::stop_to_interpret(uint32_t step) const { return find(interpreted_, step); }
std::optional<uint32_t> Plan::stop_at_barrier(BlockId block) const { return find(barriers_, block); }

void Plan::assign_homes() {
  homes_ = routine_.registers().offsets;
  size_ = routine_.registers().size;
  const auto house = [&](const Boundary& boundary) {
    for (const Register reg : boundary.live) {
      const Shape& shape = divergence_.shape(reg);
      if (!shape.is_linear() || homes_[reg] >= routine_.registers().size) continue;
      homes_[reg] = size_;
      size_ += uint32_t(sizeof(uint64_t)) * bases_of(shape) * (shape.is_extended() ? 2 : 1);
    }
  };
  for (const auto& [block, entry] : entries_) house(entry);
  for (const PlannedStop& stop : stops_) house(stop.boundary);
  masks_ = size_;
  size_ = home_of_mask(BlockId(code_.blocks.size()));
}

// Those that a loop with a pause or a barrier carries and does not write, unless a loop without either writes them.
void Plan::find_registers_that_stay_at_home() {
  stay_at_home_.resize(code_.body.registers.size());
  std::vector<bool> is_busy(stay_at_home_.size());
  std::vector<BlockId> latest_writer(stay_at_home_.size());  // the latch of the latest loop that writes it
  for (BlockId latch = 0; latch < code_.blocks.size(); ++latch) {
    if (!code_.blocks[latch].is_latch) continue;
    const BlockId header = code_.terminator(latch).targets[0];
    const bool stops = pauses_.contains(latch) || barriers_.lower_bound(header) != barriers_.upper_bound(latch);
    for (uint32_t at = code_.blocks[header].first; at < code_.blocks[latch].end; ++at) {
      code_.body.instructions[at].for_each_definition([&](Register reg) {
        latest_writer[reg] = latch;
        if (!stops) is_busy[reg] = true;
      });
    }
    const auto entry = entries_.find(header);
    if (!stops || entry == entries_.end()) continue;
    for (const Register reg : entry->second.live) {
      if (latest_writer[reg] != latch) stay_at_home_[reg] = true;
    }
  }
  for (Register reg = 0; reg < is_busy.size(); ++reg) stay_at_home_[reg] = stay_at_home_[reg] && !is_busy[reg];
}

}  // namespace drywarp::jit
