// A mul and an add or sub may fuse only if neither names a rounding mode; --fmad=false names one on both.
#include <unordered_map>

#include "ptx/passes/passes.h"

namespace drywarp::ptx {
namespace {

bool may_fuse(const Instruction& instruction) {
  return (instruction.type() == Type::f32 || instruction.type() == Type::f64) && !instruction.guard &&
         instruction.sources.size() == 2 && instruction.results.size() == 1 && instruction.results[0].is_register() &&
         std::ranges::all_of(instruction.modifiers, [](Modifier modifier) { return modifier == Modifier::ftz; });
}

}  // namespace

void fuse_multiply_add(Code& code) {
  Body& body = code.body;
  std::vector<uint32_t> definitions(body.registers.size());
  for (const Instruction& instruction : body.instructions)
    instruction.for_each_definition([&](Register reg) { ++definitions[reg]; });
  const auto is_stable = [&](const Operand& operand) {
    return !operand.is_register() || definitions[operand.index] == 1;
  };

  std::unordered_map<Register, Instruction> products;
  rewrite_instructions(code, [&](Instruction instruction, std::vector<Instruction>& out) {
    const Opcode opcode = instruction.opcode;
    if (opcode == Opcode::mul && may_fuse(instruction) && is_stable(instruction.results[0]) &&
        std::ranges::all_of(instruction.sources, is_stable)) {
      products.emplace(instruction.results[0].index, instruction);
    }
    for (size_t side = 0; side < 2 && (opcode == Opcode::add || opcode == Opcode::sub) && may_fuse(instruction);
         ++side) {
      const auto product =
          instruction.sources[side].is_register() ? products.find(instruction.sources[side].index) : products.end();
      if (product == products.end() || product->second.modifiers != instruction.modifiers) continue;
      std::vector<Operand> sources = product->second.sources;
      sources.push_back(instruction.sources[1 - side]);
      if (opcode == Opcode::sub) {
        Operand& subtracted = sources[side == 0 ? 2 : 0];
        const Operand negated = Operand::of(body.add_register(instruction.type()));
        out.push_back(instruction.companion(Opcode::neg, instruction.types, {negated}, {subtracted}));
        subtracted = negated;
      }
      instruction.opcode = Opcode::fma;
      instruction.modifiers.push_back(Modifier::rn);
      instruction.sources = std::move(sources);
    }
    if (instruction.effect() == Effect::control) products.clear();
    out.push_back(std::move(instruction));
  });
}

}  // namespace drywarp::ptx
