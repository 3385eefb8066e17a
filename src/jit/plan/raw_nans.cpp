#include "jit/plan/raw_nans.h"

#include <cmath>
#include <span>

namespace drywarp::jit {
namespace {

using ptx::Instruction;
using ptx::Opcode;

bool copies_word(const Instruction& instruction) {
  const bool copies =
      instruction.opcode == Opcode::selp || (instruction.opcode == Opcode::mov && instruction.sources.size() == 1);
  return copies && instruction.results.size() == 1 && instruction.results[0].is_register() &&
         size_of(instruction.type()) == 4;
}

}  // namespace

bool is_plain_single_arithmetic(const Instruction& instruction) {
  using enum Opcode;
  constexpr std::array opcodes{
      add, sub, mul, fma, mad, div, rcp, sqrt, neg, abs, min, max, ex2, rsqrt, lg2, sin, cos, tanh, scale_for_division};
  using ptx::Modifier;
  constexpr std::array modifiers{Modifier::rn,  Modifier::rz,     Modifier::rm,  Modifier::rp,
                                 Modifier::ftz, Modifier::approx, Modifier::full};
  return instruction.type() == ptx::Type::f32 && std::ranges::count(opcodes, instruction.opcode) != 0 &&
         std::ranges::all_of(instruction.modifiers,
                             [&](Modifier modifier) { return std::ranges::count(modifiers, modifier) != 0; });
}

bool accepts_raw_nans(const Instruction& instruction, const std::vector<bool>& raw) {
  if (copies_word(instruction)) return raw[instruction.results[0].index];
  const bool saturates = instruction.opcode == Opcode::cvt && instruction.has(ptx::Modifier::sat) &&
                         instruction.types == std::vector{ptx::Type::f32, ptx::Type::f32};
  return is_plain_single_arithmetic(instruction) || saturates ||
         (instruction.opcode == Opcode::setp && instruction.type() == ptx::Type::f32);
}

std::vector<bool> find_raw_nan_registers(const ptx::Body& body) {
  // Raw are those that arithmetic reaches through copies, and that nothing else does, numbers apart.
  std::vector<std::vector<ptx::Register>> copies(body.registers.size());
  std::vector<ptx::Register> computed;
  std::vector<ptx::Register> exact;
  for (const Instruction& instruction : body.instructions) {
    if (!copies_word(instruction)) {
      instruction.for_each_definition(
          [&](ptx::Register reg) { (is_plain_single_arithmetic(instruction) ? computed : exact).push_back(reg); });
      continue;
    }
    const ptx::Register result = instruction.results[0].index;
    for (const ptx::Operand& source :
         std::span(instruction.sources).first(instruction.opcode == Opcode::selp ? 2 : 1)) {
      if (source.is_register()) {
        copies[source.index].push_back(result);
      } else if (std::isnan(std::bit_cast<float>(uint32_t(source.bits_as(ptx::Type::f32))))) {
        exact.push_back(result);
      }
    }
  }
  const auto reached_from = [&](std::vector<ptx::Register> work) {
    std::vector<bool> reached(body.registers.size());
    while (!work.empty()) {
      const ptx::Register reg = work.back();
      work.pop_back();
      if (!reached[reg]) work.insert(work.end(), copies[reg].begin(), copies[reg].end());
      reached[reg] = true;
    }
    return reached;
  };
  std::vector<bool> raw = reached_from(std::move(computed));
  const std::vector<bool> is_exact = reached_from(std::move(exact));
  for (size_t reg = 0; reg < raw.size(); ++reg) raw[reg] = raw[reg] && !is_exact[reg];
  return raw;
}

}  // namespace drywarp::jit
