#include "ptx/passes/passes.h"

namespace drywarp::ptx {

void split_long_blocks(Code& code) {
  constexpr uint32_t max_length = 256;
  const auto pieces = [](const BasicBlock& block) { return (block.end - block.first + max_length - 1) / max_length; };
  std::vector<BasicBlockId> renumbered{0};
  for (const BasicBlock& block : code.blocks) renumbered.push_back(renumbered.back() + pieces(block));
  if (renumbered.back() == code.blocks.size()) return;

  std::vector<Instruction> instructions;
  std::vector<BasicBlock> blocks;
  for (const BasicBlock& block : code.blocks) {
    for (uint32_t& target : code.body.instructions[block.end - 1].targets) target = renumbered[target];
    for (uint32_t first = block.first; first < block.end; first += max_length) {
      const auto start = uint32_t(instructions.size());
      const uint32_t end = std::min(first + max_length, block.end);
      std::move(code.body.instructions.begin() + first, code.body.instructions.begin() + end,
                std::back_inserter(instructions));
      if (end < block.end) {
        instructions.push_back(instructions.back().companion(Opcode::bra, {}, {}, {}));
        instructions.back().targets = {BasicBlockId(blocks.size() + 1)};
      }
      blocks.push_back({start, uint32_t(instructions.size()), block.is_header && first == block.first, block.is_latch});
    }
  }
  code.body.instructions = std::move(instructions);
  code.blocks = std::move(blocks);
}

}  // namespace drywarp::ptx
