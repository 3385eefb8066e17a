#include "check/probes/accumulators.h"

#include <set>

#include "isa/definition.h"

namespace drywarp::check {
namespace {

struct Pending {
  uint32_t commits = 0;  // since it was issued
  uint32_t product = 0;

  friend auto operator<=>(const Pending&, const Pending&) = default;
};
using PendingRegisters = std::map<ptx::Register, Pending>;

// Compilers copy accumulators between rounds of a loop, and the assembler removes those moves.
void step(const ptx::Instruction& instruction, uint32_t at, PendingRegisters& pending,
          std::map<uint32_t, uint32_t>& uses) {
  if (instruction.opcode == ptx::Opcode::wgmma) {
    const isa::GroupControl groups = isa::describe(instruction).groups;
    for (auto& [reg, state] : pending) state.commits += groups.commits ? 1 : 0;
    if (groups.waits)
      std::erase_if(pending, [&](const auto& entry) { return entry.second.commits > instruction.sources[0].value; });
    return instruction.for_each_definition([&](ptx::Register reg) { pending[reg] = {0, at}; });
  }
  std::optional<Pending> source;
  instruction.for_each_use([&](ptx::Register reg) {
    if (const auto entry = pending.find(reg); entry != pending.end()) source = entry->second;
  });
  const bool moves = instruction.opcode == ptx::Opcode::mov;
  if (source && !moves) uses[at] = source->product;
  instruction.for_each_definition(
      [&](ptx::Register reg) { source&& moves ? void(pending[reg] = *source) : void(pending.erase(reg)); });
}

}  // namespace

std::map<uint32_t, uint32_t> find_early_accumulator_uses(const ptx::Code& code) {
  std::map<uint32_t, uint32_t> uses;
  std::vector<PendingRegisters> into(code.blocks.size());
  std::set<ptx::BasicBlockId> work;
  for (uint32_t at = 0; at < code.body.instructions.size(); ++at) {
    if (code.body.instructions[at].opcode == ptx::Opcode::wgmma) work.insert(code.block_of(at));
  }
  while (!work.empty()) {
    const ptx::BasicBlockId block = work.extract(work.begin()).value();
    PendingRegisters pending = into[block];
    for (uint32_t at = code.blocks[block].first; at < code.blocks[block].end; ++at)
      step(code.body.instructions[at], at, pending, uses);
    for (const ptx::BasicBlockId next : code.terminator(block).targets) {
      for (const auto& [reg, state] : pending) {
        const auto [entry, is_new] = into[next].try_emplace(reg, state);
        if (!is_new && entry->second <= state) continue;
        entry->second = state;
        work.insert(next);
      }
    }
  }
  return uses;
}

}  // namespace drywarp::check
