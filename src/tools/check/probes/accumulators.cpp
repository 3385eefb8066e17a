#include "check/probes/accumulators.h"

#include "isa/definition.h"

namespace drywarp::check {
namespace {

// By wgmma, the fewest commits since it was issued.
using Products = std::map<uint32_t, uint32_t>;
using PendingRegisters = std::map<ptx::Register, Products>;

// Compilers copy accumulators between rounds of a loop, and the assembler removes those moves.
void step(const ptx::Instruction& instruction, uint32_t at, PendingRegisters& pending, EarlyUses& uses) {
  if (instruction.opcode == ptx::Opcode::wgmma) {
    const isa::GroupControl groups = isa::describe(instruction).groups;
    for (auto& [reg, products] : pending) {
      for (auto& [product, commits] : products) commits += groups.commits ? 1 : 0;
      if (groups.waits)
        std::erase_if(products, [&](const auto& entry) { return entry.second > instruction.sources[0].value; });
    }
    std::erase_if(pending, [](const auto& entry) { return entry.second.empty(); });
    return instruction.for_each_definition([&](ptx::Register reg) { pending[reg] = {{at, 0}}; });
  }
  Products used;
  instruction.for_each_use([&](ptx::Register reg) {
    if (const auto entry = pending.find(reg); entry != pending.end())
      used.insert(entry->second.begin(), entry->second.end());
  });
  const bool moves = instruction.opcode == ptx::Opcode::mov;
  for (const auto& [product, commits] : used) {
    if (!moves) uses[at].insert(product);
  }
  instruction.for_each_definition(
      [&](ptx::Register reg) { moves && !used.empty() ? void(pending[reg] = used) : void(pending.erase(reg)); });
}

// Returns whether `into` has changed.
bool join(PendingRegisters& into, const PendingRegisters& other) {
  bool has_changed = false;
  for (const auto& [reg, products] : other) {
    for (const auto& [product, commits] : products) {
      uint32_t& fewest = into[reg].try_emplace(product, UINT32_MAX).first->second;
      has_changed = has_changed || commits < fewest;
      fewest = std::min(fewest, commits);
    }
  }
  return has_changed;
}

}  // namespace

EarlyUses find_early_accumulator_uses(const ptx::Code& code) {
  EarlyUses uses;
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
      if (join(into[next], pending)) work.insert(next);
    }
  }
  return uses;
}

}  // namespace drywarp::check
