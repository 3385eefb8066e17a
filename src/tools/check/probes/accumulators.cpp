#include "check/probes/accumulators.h"

#include "check/probes/memory_probes.h"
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

using Registers = std::set<ptx::Register>;

// Walks back from a wgmma with the registers whose values it takes, as far as the fences.
class FenceSearch {
 public:
  FenceSearch(const ptx::Code& code, uint32_t product) : code_(code), product_(product) {
    code.body.instructions[product].for_each_definition([&](ptx::Register reg) { accumulators_.insert(reg); });
  }

  bool finds_access(std::span<const std::vector<ptx::BasicBlockId>> predecessors) {
    const ptx::Instruction& product = code_.body.instructions[product_];
    const isa::Definition definition = isa::define(product).value();
    Registers first = accumulators_;
    for (size_t index = 0; index < product.sources.size(); ++index) {
      if (product.sources[index].is_register() && is_data_source(product, definition, index))
        first.insert(product.sources[index].index);
    }
    std::map<ptx::BasicBlockId, Registers> seen;
    for (std::vector work{std::pair(product_, first)}; !work.empty();) {
      auto [last, wanted] = std::move(work.back());
      work.pop_back();
      const ptx::BasicBlockId block = code_.block_of(last);
      for (uint32_t at = last; at-- > code_.blocks[block].first && !wanted.empty();) {
        if (step_back(code_.body.instructions[at], wanted)) return true;
      }
      for (const ptx::BasicBlockId earlier : predecessors[block]) {
        Registers unseen;
        std::ranges::copy_if(wanted, std::inserter(unseen, unseen.end()),
                             [&](ptx::Register reg) { return seen[earlier].insert(reg).second; });
        if (!unseen.empty()) work.emplace_back(code_.blocks[earlier].end - 1, std::move(unseen));
      }
    }
    return false;
  }

 private:
  // Returns whether the instruction is such an access.
  bool step_back(const ptx::Instruction& instruction, Registers& wanted) const {
    if (is_product_fence(instruction)) wanted.clear();
    bool defines = false, reads = false;
    instruction.for_each_definition([&](ptx::Register reg) { defines = wanted.erase(reg) != 0 || defines; });
    if (instruction.opcode == ptx::Opcode::wgmma) return false;
    const bool moves = instruction.opcode == ptx::Opcode::mov;
    instruction.for_each_use([&](ptx::Register reg) {
      if (moves && defines) wanted.insert(reg);
      reads = reads || (wanted.contains(reg) && accumulators_.contains(reg));
    });
    return !moves && (defines || reads);
  }

  const ptx::Code& code_;
  uint32_t product_;
  Registers accumulators_;
};

}  // namespace

bool is_product_fence(const ptx::Instruction& instruction) {
  return instruction.opcode == ptx::Opcode::wgmma && instruction.has(ptx::Modifier::fence_);
}

std::set<uint32_t> find_unfenced_products(const ptx::Code& code) {
  std::vector<std::vector<ptx::BasicBlockId>> predecessors(code.blocks.size());
  for (ptx::BasicBlockId block = 0; block < code.blocks.size(); ++block) {
    for (const ptx::BasicBlockId next : code.terminator(block).targets) predecessors[next].push_back(block);
  }
  std::set<uint32_t> products;
  for (uint32_t at = 0; at < code.body.instructions.size(); ++at) {
    const ptx::Instruction& instruction = code.body.instructions[at];
    if (instruction.opcode == ptx::Opcode::wgmma && !instruction.results.empty() &&
        FenceSearch(code, at).finds_access(predecessors))
      products.insert(at);
  }
  return products;
}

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
