#include "ptx/ir/printer.h"

#include <fmt/core.h>

namespace drywarp::ptx {
namespace {

std::string print_base(const Operand& operand) {
  switch (operand.kind) {
    case Operand::Kind::reg: return fmt::format("%{}", operand.index);
    case Operand::Kind::integer: return std::to_string(operand.value);
    case Operand::Kind::float32: return fmt::format("0f{:08X}", operand.value);
    case Operand::Kind::float64: return fmt::format("0d{:016X}", uint64_t(operand.value));
    case Operand::Kind::sink: return "_";
    case Operand::Kind::special: return std::string(info(Special(operand.index)).spelling);
    case Operand::Kind::module_variable: return fmt::format("variable{}", operand.index);
    case Operand::Kind::body_variable: return fmt::format("own{}", operand.index);
    case Operand::Kind::function: break;
  }
  return fmt::format("function{}", operand.index);
}

std::string print_operands(const std::vector<Operand>& operands) {
  std::string text;
  for (const Operand& operand : operands) {
    const std::string value = print_base(operand) + (operand.offset != 0 ? fmt::format("{:+}", operand.offset) : "");
    text += (text.empty() ? "" : ", ") + (operand.is_address ? "[" + value + "]" : value);
  }
  return text;
}

}  // namespace

std::string print(const Instruction& instruction) {
  constexpr std::array spaces{"generic", "global", "shared", "shared::cluster", "local", "const", "param"};
  std::string text;
  if (instruction.guard)
    text = fmt::format("@{}%{} ", instruction.guard.negated ? "!" : "", instruction.guard.predicate);
  if (!instruction.results.empty()) text += print_operands(instruction.results) + " = ";
  text += info(instruction.opcode).spelling;
  for (const Modifier modifier : instruction.modifiers) {
    const auto [m, n, k] = instruction.shape;
    text += modifier == Modifier::matrix_shape ? fmt::format(".m{}n{}k{}", m, n, k)
                                               : fmt::format(".{}", spelling(modifier));
  }
  for (const Space space : instruction.spaces) text += fmt::format(".{}", spaces[size_t(space)]);
  for (const Type type : instruction.types) text += fmt::format(".{}", info(type).spelling);
  if (!instruction.sources.empty()) text += " " + print_operands(instruction.sources);
  for (const BasicBlockId target : instruction.targets) text += fmt::format(" -> B{}", target);
  return text;
}

std::string print(const Code& code) {
  std::string text;
  for (BasicBlockId block = 0; block < code.blocks.size(); ++block) {
    const BasicBlock& range = code.blocks[block];
    text += fmt::format("B{}:{}\n", block, range.is_header ? " header" : range.is_latch ? " latch" : "");
    for (uint32_t at = range.first; at < std::min<size_t>(range.end, code.body.instructions.size()); ++at)
      text += fmt::format("{:6}  {}\n", at, print(code.body.instructions[at]));
  }
  return text;
}

}  // namespace drywarp::ptx
