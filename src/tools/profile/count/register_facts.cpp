#include "profile/count/register_facts.h"

#include <utility>

namespace drywarp::profile {

using ptx::Instruction;
using ptx::Opcode;
using ptx::Operand;

bool is_logic(Opcode opcode) {
  return opcode == Opcode::and_ || opcode == Opcode::or_ || opcode == Opcode::xor_ || opcode == Opcode::not_;
}

FunctionFacts::FunctionFacts(const ptx::Code& code) : registers_(code.body.registers.size()) {
  for (const Instruction& instruction : code.body.instructions) {
    instruction.for_each_definition([&](ptx::Register reg) {
      registers_[reg].definition = ++registers_[reg].definitions == 1 ? &instruction : nullptr;
    });
    instruction.for_each_use([&](ptx::Register reg) {
      ++registers_[reg].uses;
      registers_[reg].uses_in_sums += uint32_t(instruction.opcode == Opcode::add);
      registers_[reg].uses_in_logic += uint32_t(is_logic(instruction.opcode));
    });
    for (const Operand& source : instruction.sources) {
      if (source.is_register() && source.is_address) ++registers_[source.index].uses_as_address;
    }
  }
  for (bool changed = true; changed;) {
    changed = false;
    for (const Instruction& instruction : code.body.instructions) {
      instruction.for_each_definition([&](ptx::Register reg) {
        RegisterFacts& facts = registers_[reg];
        const uint32_t zeros = std::min(facts.low_zeros, low_zeros_of_result(instruction));
        const bool uniform = facts.is_uniform && has_uniform_result(instruction);
        changed = changed || zeros != facts.low_zeros || uniform != facts.is_uniform;
        facts.low_zeros = zeros;
        facts.is_uniform = uniform;
      });
    }
  }
  trace_data(code);
}

// A value that is set on one side of a branch depends on the condition too.
void FunctionFacts::trace_data(const ptx::Code& code) {
  std::vector<bool> is_chosen_by_data(code.blocks.size());
  for (bool changed = true; std::exchange(changed, false);) {
    for (ptx::BasicBlockId block = 0; block < code.blocks.size(); ++block) {
      for (const Instruction& instruction : code.instructions(block)) {
        bool follows = instruction.opcode == Opcode::ld && instruction.space() != ptx::Space::param &&
                       !is_uniform(instruction.sources[0]);
        instruction.for_each_use([&](ptx::Register reg) { follows = follows || registers_[reg].follows_data; });
        for (const uint32_t target : instruction.targets) is_chosen_by_data[target] = follows;
        instruction.for_each_definition([&](ptx::Register reg) {
          RegisterFacts& facts = registers_[reg];
          if (follows || (is_chosen_by_data[block] && facts.definitions > 1))
            changed |= !std::exchange(facts.follows_data, true);
        });
      }
    }
  }
}

uint32_t FunctionFacts::low_zeros(const Operand& operand) const {
  if (operand.is_register()) return registers_[operand.index].low_zeros;
  return operand.kind == Operand::Kind::integer ? std::countr_zero(uint64_t(operand.value)) : 0;
}

uint32_t FunctionFacts::low_zeros_of_result(const Instruction& instruction) const {
  if (!std::ranges::all_of(instruction.types, ptx::is_integer) || instruction.results.size() != 1 ||
      instruction.has(ptx::Modifier::hi) || instruction.has(ptx::Modifier::sat)) {
    return 0;
  }
  const auto of = [&](size_t source) { return low_zeros(instruction.sources[source]); };
  switch (instruction.opcode) {
    case Opcode::mov:
    case Opcode::cvt:
    case Opcode::neg: return of(0);
    case Opcode::add:
    case Opcode::sub:
    case Opcode::or_:
    case Opcode::xor_:
    case Opcode::selp: return std::min(of(0), of(1));
    case Opcode::and_: return std::max(of(0), of(1));
    case Opcode::mul: return of(0) + of(1);
    case Opcode::mad: return std::min(of(0) + of(1), of(2));
    case Opcode::shl: return of(0) + (instruction.sources[1].is_immediate() ? instruction.sources[1].value & 63 : 0);
    default: return 0;
  }
}

bool FunctionFacts::has_uniform_result(const Instruction& instruction) const {
  if (instruction.opcode == Opcode::special)
    return info(ptx::Special(instruction.sources[0].index)).variation == ptx::Variation::by_warp;
  const bool reads_bank = instruction.opcode == Opcode::ld &&
                          (instruction.space() == ptx::Space::param || instruction.space() == ptx::Space::constant);
  bool uniform = instruction.effect() == ptx::Effect::none || reads_bank;
  instruction.for_each_use([&](ptx::Register reg) { uniform = uniform && registers_[reg].is_uniform; });
  return uniform;
}

}  // namespace drywarp::profile
