#include "jit/plan/access_groups.h"

#include <algorithm>

#include "machine/observer.h"

namespace drywarp::jit {
namespace {

constexpr uint32_t max_distance = 128;  // in steps
constexpr int64_t max_fields = 16;

// Of a single weak value in global or shared memory, or null.
const isa::Access* plain_access(const machine::Step& step) {
  const isa::Access* access = step.operation.definition != nullptr ? step.description().load_or_store() : nullptr;
  const bool is_plain = access != nullptr && access->size == access->element_size && !access->is_ordered() &&
                        (access->space == ptx::Space::global || access->space == ptx::Space::shared);
  return is_plain && !step.guarded && !step.tests_for_deferred ? access : nullptr;
}

bool writes(const ptx::Instruction& instruction, Register reg) {
  return std::ranges::any_of(instruction.results,
                             [&](const ptx::Operand& result) { return result.is_register() && result.index == reg; });
}

// The least distance between two lanes' addresses that differ. Stores must not meet at all, so that they have no order.
uint64_t spacing(const LaneShape& address, bool is_store) {
  if (is_store && (!address.is_linear() || address.rows > 1)) return 0;
  if (!address.is_linear()) return UINT64_MAX;
  uint64_t least = address.rows_with_stride(0) != 0 ? 0 : UINT64_MAX;
  for (unsigned lane = 1; lane < isa::warp_size; ++lane) {
    for (unsigned other = lane & -address.row_length(); other < lane; ++other) {
      const uint64_t difference = uint64_t(address.distance(lane)) - uint64_t(address.distance(other));
      if (difference != 0 || is_store) least = std::min({least, difference, -difference});
    }
  }
  return least;
}

}  // namespace

std::vector<uint32_t> find_access_group(const Plan& plan, uint32_t step) {
  const std::vector<machine::Step>& steps = plan.routine().steps();
  const std::vector<ptx::Instruction>& instructions = plan.routine().code().body.instructions;
  const isa::Access* own = plain_access(steps[step]);
  const ptx::Operand& address = instructions[step].sources[0];
  if (own == nullptr || !address.is_register() || !plan.allows(machine::Liberty::access_groups)) return {step};
  const LaneShape& shape = own->writes ? plan.divergence().shape(address.index) : plan.likely_shape(address.index);
  const auto most = int64_t(std::min<uint64_t>(spacing(shape, own->writes) / own->size, max_fields));
  if (most < 2) return {step};

  const auto is_member = [&](uint32_t at) {
    const isa::Access* access = plain_access(steps[at]);
    if (access == nullptr) return false;
    const ptx::Operand& other = instructions[at].sources[0];
    return access->writes == own->writes && access->size == own->size && access->space == own->space &&
           other.is_register() && other.index == address.index;
  };
  // Each member must find the same group, so the search stays within fixed stretches of the block.
  const ptx::BasicBlock& block = plan.routine().code().blocks[plan.routine().code().block_of(step)];
  const uint32_t stretch = step - (step - block.first) % max_distance,
                 end = std::min(block.end, stretch + max_distance);
  // As where each thread adds up its own row in an element of the output.
  const auto seldom_meets = [&](uint32_t at) {
    const isa::Access* store = plain_access(steps[at]);
    if (store == nullptr || own->writes || plan.divergence().shape(address.index).is_linear()) return false;
    if (store->space != own->space) return true;
    const ptx::Operand& run = instructions[at].sources[0];
    if (!run.is_register() || plan.divergence().shape(run.index).rows_with_stride(store->size) != 1) return false;
    while (at < end && !writes(instructions[at], run.index)) ++at;
    while (at < end && !is_member(at)) ++at;
    return at == end;
  };
  const auto can_be_passed = [&](uint32_t at) {
    const ptx::Instruction& instruction = instructions[at];
    const isa::Access* access =
        steps[at].operation.definition != nullptr ? steps[at].description().load_or_store() : nullptr;
    const bool is_harmless = instruction.effect() == ptx::Effect::none ||
                             machine::Probe::shortcut_of(instruction) != nullptr ||
                             (access != nullptr && own->reads && access->reads && !access->is_ordered());
    return (is_harmless || is_member(at) || seldom_meets(at)) && !plan.exit_to_interpret(at) &&
           !writes(instruction, address.index);
  };
  if (!can_be_passed(step)) return {step};

  uint32_t first = step;
  while (first > stretch && can_be_passed(first - 1)) --first;
  std::map<int64_t, uint32_t> by_offset;
  for (uint32_t at = first; at < end && can_be_passed(at); ++at) {
    if (is_member(at) && !by_offset.emplace(instructions[at].sources[0].offset, at).second) return {step};
  }
  // Stores of two groups could meet, and change their order.
  if (own->writes && by_offset.rbegin()->first - by_offset.begin()->first >= most * own->size) return {step};
  std::vector<uint32_t> group;
  int64_t next = 0;
  for (const auto& [offset, at] : by_offset) {
    if (offset != next || std::ssize(group) == most) {
      if (std::ranges::count(group, step) != 0) break;
      group.clear();
    }
    group.push_back(at);
    next = offset + own->size;
  }
  return group;
}

std::vector<uint32_t> find_stores_between(const Plan& plan, uint32_t first_load, uint32_t later_load) {
  const std::vector<machine::Step>& steps = plan.routine().steps();
  std::vector<uint32_t> stores;
  for (uint32_t at = first_load; at < later_load; ++at) {
    const isa::Access* access = plain_access(steps[at]);
    if (access != nullptr && access->writes && access->space == plain_access(steps[first_load])->space)
      stores.push_back(at);
  }
  return stores;
}

}  // namespace drywarp::jit
