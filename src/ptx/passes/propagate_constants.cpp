#include "ptx/passes/passes.h"

namespace drywarp::ptx {
namespace {

bool moves_immediate(const Body& body, const Instruction& instruction) {
  if (instruction.opcode != Opcode::mov || instruction.guard || !instruction.modifiers.empty()) return false;
  if (instruction.results.size() != 1 || instruction.sources.size() != 1) return false;
  if (!instruction.results[0].is_register() || !instruction.sources[0].is_immediate()) return false;
  const Storage storage = storage_of(instruction.type());
  return storage == storage_of(body.registers[instruction.results[0].index]) && storage != Storage::predicate;
}

}  // namespace

void propagate_constants(Code& code) {
  Body& body = code.body;
  std::vector<uint32_t> definitions(body.registers.size());
  for (const Instruction& instruction : body.instructions)
    instruction.for_each_definition([&](Register reg) { ++definitions[reg]; });

  // A use that comes before the one definition keeps the register, and with it the definition.
  std::vector<std::optional<int64_t>> constants(body.registers.size());
  std::vector<bool> still_read(body.registers.size());
  rewrite_instructions(code, [&](Instruction instruction, std::vector<Instruction>& out) {
    for (Operand& source : instruction.sources) {
      if (!source.is_register() || !constants[source.index]) continue;
      source.kind = Operand::Kind::integer;
      source.value = *constants[source.index];
    }
    instruction.for_each_use([&](Register reg) { still_read[reg] = true; });
    if (moves_immediate(body, instruction)) {
      const Register reg = instruction.results[0].index;
      if (definitions[reg] == 1 && !still_read[reg]) {
        constants[reg] = int64_t(instruction.sources[0].bits_as(instruction.type()));
        return;
      }
    }
    out.push_back(std::move(instruction));
  });
}

}  // namespace drywarp::ptx
