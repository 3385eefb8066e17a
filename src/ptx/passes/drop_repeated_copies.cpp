#include <set>

#include "ptx/passes/passes.h"

namespace drywarp::ptx {
namespace {

// In instructions, for each copy.
constexpr uint32_t max_search = 256;

bool is_copy(const Instruction& instruction) {
  return instruction.opcode == Opcode::mov && !instruction.guard && instruction.modifiers.empty() &&
         instruction.results.size() == 1 && instruction.results[0].is_register() && instruction.sources.size() == 1;
}

bool writes(const Instruction& instruction, const Operand& operand) {
  return operand.is_register() && std::ranges::count(instruction.results, operand) != 0;
}

// Whether every way to the copy at `at` passes an equal one, after which neither operand is written.
bool is_repeated(const Code& code, const std::vector<std::vector<BasicBlockId>>& predecessors, uint32_t at) {
  const Instruction& copy = code.body.instructions[at];
  const auto is_equal = [&](const Instruction& other) {
    return is_copy(other) && other.types == copy.types && other.results == copy.results &&
           other.sources == copy.sources;
  };
  std::set<BasicBlockId> seen;
  std::vector<std::pair<BasicBlockId, uint32_t>> work{
      {code.block_of(at), at}};  // each is searched backwards from there
  for (uint32_t left = max_search; !work.empty();) {
    auto [block, end] = work.back();
    work.pop_back();
    for (; end > code.blocks[block].first && !is_equal(code.body.instructions[end - 1]); --end) {
      const Instruction& other = code.body.instructions[end - 1];
      if (left-- == 0 || writes(other, copy.results[0]) || writes(other, copy.sources[0])) return false;
    }
    if (end > code.blocks[block].first) continue;
    if (predecessors[block].empty() || predecessors[block].size() > left) return false;
    for (const BasicBlockId earlier : predecessors[block]) {
      if (seen.insert(earlier).second) work.emplace_back(earlier, code.blocks[earlier].end);
    }
  }
  return true;
}

}  // namespace

void drop_repeated_copies(Code& code) {
  const std::vector<Instruction>& instructions = code.body.instructions;
  std::vector<std::vector<BasicBlockId>> predecessors(code.blocks.size());
  for (BasicBlockId block = 0; block < code.blocks.size(); ++block) {
    for (const BasicBlockId target : code.terminator(block).targets) predecessors[target].push_back(block);
  }
  std::vector<bool> is_copied_to(code.body.registers.size());
  std::vector<bool> is_dropped(instructions.size());
  for (uint32_t at = 0; at < instructions.size(); ++at) {
    if (!is_copy(instructions[at])) continue;
    const Register target = instructions[at].results[0].index;
    is_dropped[at] = is_copied_to[target] && is_repeated(code, predecessors, at);
    is_copied_to[target] = true;
  }
  if (std::ranges::count(is_dropped, true) == 0) return;
  uint32_t at = 0;
  rewrite_instructions(code, [&](Instruction instruction, std::vector<Instruction>& out) {
    if (!is_dropped[at++]) out.push_back(std::move(instruction));
  });
}

}  // namespace drywarp::ptx
