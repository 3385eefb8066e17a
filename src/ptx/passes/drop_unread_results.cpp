#include "ptx/passes/passes.h"

namespace drywarp::ptx {

void drop_unread_results(Code& code) {
  std::vector<bool> is_read(code.body.registers.size());
  for (const Instruction& instruction : code.body.instructions)
    instruction.for_each_use([&](Register reg) { is_read[reg] = true; });
  for (Instruction& instruction : code.body.instructions) {
    if (instruction.opcode != Opcode::atom || instruction.results.size() != 1) continue;
    Operand& result = instruction.results[0];
    if (result.is_register() && !is_read[result.index]) result = Operand{};
  }
}

}  // namespace drywarp::ptx
