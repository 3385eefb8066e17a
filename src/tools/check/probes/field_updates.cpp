#include "check/probes/field_updates.h"

#include <algorithm>
#include <map>

#include "isa/definition.h"

namespace drywarp::check {
namespace {

using ptx::Instruction;
using ptx::Opcode;
using Registers = std::set<ptx::Register>;

bool is_swap(const Instruction& instruction) { return instruction.has(ptx::Modifier::cas); }
bool copies(const Instruction& instruction) {
  return instruction.opcode == Opcode::mov || instruction.opcode == Opcode::cvt;
}
bool computes(const Instruction& instruction) { return isa::describe(instruction).unit == isa::Unit::arithmetic; }

class Search {
 public:
  explicit Search(const ptx::Body& body) {
    for (const Instruction& instruction : body.instructions)
      instruction.for_each_definition([&](ptx::Register reg) { writers_.emplace(reg, &instruction); });
  }

  // The registers of `old` and `old & mask`, if the swap is of `old` for `(old & mask) | bits`. Otherwise none.
  Registers carried_by(const Instruction& swap) const {
    Registers old = origins(swap.sources[1], copies);
    const auto takes_old = [&](const ptx::Operand& operand, auto through) {
      return std::ranges::any_of(origins(operand, through), [&](ptx::Register reg) { return old.contains(reg); });
    };
    const Instruction* merge = writer_of(swap.sources[2], Opcode::or_);
    for (size_t side = 0; side < 2 && merge != nullptr; ++side) {
      const Instruction* mask = writer_of(merge->sources[side], Opcode::and_);
      if (mask == nullptr || takes_old(merge->sources[1 - side], computes) ||
          !(takes_old(mask->sources[0], copies) || takes_old(mask->sources[1], copies)))
        continue;
      mask->for_each_definition([&](ptx::Register reg) { old.insert(reg); });
      swap.for_each_definition([&](ptx::Register reg) { old.insert(reg); });
      return old;
    }
    return {};
  }

 private:
  // The operand's register, and all that it is made from by such instructions.
  Registers origins(const ptx::Operand& operand, bool (*through)(const Instruction&)) const {
    Registers found;
    std::vector<ptx::Register> work(operand.is_register() ? 1 : 0, operand.index);
    while (!work.empty()) {
      const ptx::Register reg = work.back();
      work.pop_back();
      if (!found.insert(reg).second) continue;
      for (auto [writer, end] = writers_.equal_range(reg); writer != end; ++writer) {
        if (through(*writer->second)) writer->second->for_each_use([&](ptx::Register used) { work.push_back(used); });
      }
    }
    return found;
  }

  const Instruction* writer_of(const ptx::Operand& operand, Opcode opcode) const {
    for (const ptx::Register reg : origins(operand, copies)) {
      const auto writer = writers_.find(reg);
      if (writer != writers_.end() && writer->second->opcode == opcode) return writer->second;
    }
    return nullptr;
  }

  std::multimap<ptx::Register, const Instruction*> writers_;
};

}  // namespace

FieldUpdates find_field_updates(const ptx::Body& body) {
  if (std::ranges::none_of(body.instructions, is_swap)) return {};
  const Search search(body);
  FieldUpdates updates;
  for (uint32_t at = 0; at < body.instructions.size(); ++at) {
    Registers carried = is_swap(body.instructions[at]) ? search.carried_by(body.instructions[at]) : Registers();
    if (!carried.empty()) updates.swaps.insert(at);
    updates.carried.merge(carried);
  }
  return updates;
}

}  // namespace drywarp::check
