#include "isa/analysis/striding_loops.h"
#include "isa/definition.h"

#include <set>

namespace drywarp::isa {

using ptx::BasicBlockId;
using ptx::Code;
using ptx::Instruction;
using ptx::Liveness;
using ptx::Opcode;
using ptx::Operand;
using ptx::Register;

uint32_t count_striding_accesses(const Code& code, const Liveness& liveness, BasicBlockId latch) {
  const BasicBlockId header = code.terminator(latch).targets[0];
  for (BasicBlockId block = latch; block > header; --block) {
    if (code.blocks[block - 1].is_latch) return 0;
  }
  const uint32_t first = code.blocks[header].first;
  const std::span loop = std::span(code.body.instructions).subspan(first, code.blocks[latch].end - first);
  uint32_t accesses = 0;
  std::set<Register> written;
  for (const Instruction& instruction : loop) {
    const Description description = describe(instruction);
    if (description.action >= Action::barrier) return 0;
    if (const Access* access = description.load_or_store()) accesses += access->may_be_global() ? 1 : 0;
    instruction.for_each_definition([&](Register reg) { written.insert(reg); });
  }
  const auto is_fixed = [&](const Operand& source) { return source.is_register() && !written.contains(source.index); };
  const auto advances = [&](const Instruction& instruction) {
    return instruction.opcode == Opcode::add && is_integer(instruction.type()) && !instruction.results.empty() &&
           instruction.results[0].is_register() && liveness.is_live_into(header, instruction.results[0].index) &&
           std::ranges::any_of(instruction.sources, is_fixed);
  };
  return std::ranges::any_of(loop, advances) ? accesses : 0;
}

}  // namespace drywarp::isa
