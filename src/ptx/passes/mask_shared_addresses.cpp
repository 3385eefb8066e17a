#include "ptx/passes/passes.h"

namespace drywarp::ptx {

void mask_shared_addresses(Code& code) {
  constexpr int64_t within_block = 0xffffff;
  rewrite_instructions(code, [&](Instruction instruction, std::vector<Instruction>& out) {
    // The mbarrier of a pair's copy may be the other block's.
    const bool may_name_peer = instruction.opcode == Opcode::cp && instruction.has(Modifier::cta_group_2);
    if (may_name_peer) std::ranges::replace(instruction.spaces, Space::shared, Space::shared_cluster);
    size_t count = 0;
    for (Operand& source : instruction.sources) {
      if (!source.is_address || instruction.space_of_address(count++) != Space::shared || !source.is_register())
        continue;
      const Register masked = code.body.add_register(Type::b32);
      out.push_back(instruction.companion(Opcode::and_, {Type::b32}, {Operand::of(masked)},
                                          {Operand::of(source.index), Operand::integer(within_block)}));
      source.index = masked;
    }
    out.push_back(std::move(instruction));
  });
}

}  // namespace drywarp::ptx
