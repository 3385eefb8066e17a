#include <cmath>
#include <utility>

#include "ptx/passes/passes.h"

namespace drywarp::ptx {
namespace {

Operand literal(float value) { return {.kind = Operand::Kind::float32, .value = std::bit_cast<uint32_t>(value)}; }

// What the assembler computes by itself is rounded correctly, after any scaling into the unit's range.
std::optional<Operand> fold(Opcode opcode, const Operand& source, bool ftz, double scale = 1) {
  const auto argument = std::bit_cast<float>(uint32_t(source.bits_as(Type::f32)));
  const bool is_subnormal = std::fpclassify(argument) == FP_SUBNORMAL;
  if (!source.is_immediate() || (is_subnormal && (ftz || opcode == Opcode::sin))) return std::nullopt;
  const double x = argument * scale;
  double result = 0;
  switch (opcode) {
    case Opcode::rcp: result = 1 / x; break;
    case Opcode::sqrt: result = std::sqrt(x); break;
    case Opcode::rsqrt: result = 1 / std::sqrt(x); break;
    case Opcode::ex2: result = std::exp2(x); break;
    case Opcode::lg2: result = is_subnormal ? float(std::log2(x * 0x1p24)) - 24 : std::log2(x); break;
    case Opcode::sin: result = std::sin(x); break;
    case Opcode::cos: result = std::cos(x); break;
    default: break;
  }
  return std::isnormal(float(result)) ? std::optional(literal(float(result))) : std::nullopt;
}

bool is_approximation(const Instruction& instruction) {
  const bool divides = instruction.opcode == Opcode::div;
  const bool approximates = instruction.has(Modifier::approx) || (divides && instruction.has(Modifier::full));
  return approximates && instruction.types == std::vector{Type::f32} && instruction.results.size() == 1 &&
         instruction.sources.size() == (divides ? 2 : 1) &&
         instruction.modifiers.size() == (instruction.has(Modifier::ftz) ? 2 : 1);
}

// Leaves the multiplication by the reciprocal.
void expand_division(Body& body, Instruction& division, bool folds, std::vector<Instruction>& out) {
  const auto compute = [&](Opcode opcode, std::vector<Modifier> words, std::vector<Operand> sources) {
    const Operand result = Operand::of(body.add_register(Type::f32));
    out.push_back(division.companion(opcode, {Type::f32}, {result}, std::move(sources)));
    out.back().modifiers = std::move(words);
    out.back().spelling = division.spelling;
    return result;
  };
  Operand& dividend = division.sources[0];
  Operand& divisor = division.sources[1];
  std::erase(division.modifiers, Modifier::approx);
  const bool ftz = division.has(Modifier::ftz), is_full = division.has(Modifier::full);
  const float size = std::abs(std::bit_cast<float>(uint32_t(divisor.bits_as(Type::f32))));
  const double scale = size < 0x1p-126F ? 0x1p24 : is_full && size > 0x1p126F ? 0.25 : 1;
  const auto reciprocal = folds ? fold(Opcode::rcp, divisor, ftz, scale) : std::nullopt;
  if (reciprocal ? scale != 1 : is_full || !ftz) {
    dividend = compute(Opcode::scale_for_division, division.modifiers, {dividend, divisor});
    if (!reciprocal) divisor = compute(Opcode::scale_for_division, division.modifiers, {divisor, divisor});
  }
  divisor = reciprocal ? *reciprocal : compute(Opcode::rcp, {Modifier::approx, Modifier::ftz}, {divisor});
  division.opcode = Opcode::mul;
  std::erase(division.modifiers, Modifier::full);
}

}  // namespace

void expand_approximations(Code& code, bool folds) {
  if (std::ranges::none_of(code.body.instructions, is_approximation)) return;
  rewrite_instructions(code, [&](Instruction instruction, std::vector<Instruction>& out) {
    if (!is_approximation(instruction)) return out.push_back(std::move(instruction));
    if (instruction.opcode == Opcode::div) {
      expand_division(code.body, instruction, folds, out);
    } else if (const auto value = folds
                                      ? fold(instruction.opcode, instruction.sources[0], instruction.has(Modifier::ftz))
                                      : std::nullopt) {
      instruction.opcode = Opcode::mov;
      instruction.modifiers.clear();
      instruction.sources = {*value};
    }
    out.push_back(std::move(instruction));
  });
}

}  // namespace drywarp::ptx
