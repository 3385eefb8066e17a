#include "ptx/analysis/liveness.h"
#include "ptx/passes/passes.h"

namespace drywarp::ptx {

void zero_unwritten_registers(Code& code) {
  const RegisterSet unwritten = Liveness(code).into(0);
  if (unwritten.empty()) return;
  bool is_first = true;
  rewrite_instructions(code, [&](Instruction instruction, std::vector<Instruction>& out) {
    for (const Register reg : is_first ? unwritten : RegisterSet{}) {
      constexpr std::array types{Type::pred, Type::b32, Type::b64, Type::b128};
      const Storage storage = storage_of(code.body.registers[reg]);
      const std::vector zeros(storage == Storage::quad_word ? 2 : 1, Operand::integer(0));
      out.push_back(instruction.companion(Opcode::mov, {types[size_t(storage)]}, {Operand::of(reg)}, zeros));
    }
    is_first = false;
    out.push_back(std::move(instruction));
  });
}

}  // namespace drywarp::ptx
