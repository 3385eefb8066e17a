#include "ptx/analysis/liveness.h"

#include <deque>
#include <set>
#include <utility>

#include "support/error.h"

namespace drywarp::ptx {
namespace {

constexpr size_t max_live_entries = size_t{1} << 26;

// A guarded instruction may leave its result as it was.
template <class Visit>
void for_each_read(const Instruction& instruction, Visit visit) {
  instruction.for_each_use(visit);
  if (instruction.guard) instruction.for_each_definition(visit);
}

void add_once(std::vector<BasicBlockId>& blocks, BasicBlockId block) {
  if (blocks.empty() || blocks.back() != block) blocks.push_back(block);
}

}  // namespace

Liveness::Liveness(const Code& code) : live_in_(code.blocks.size()) {
  std::vector<std::vector<BasicBlockId>> predecessors(code.blocks.size());
  std::vector<std::vector<BasicBlockId>> reads_first(code.body.registers.size());
  std::vector<std::vector<BasicBlockId>> writes(code.body.registers.size());
  for (BasicBlockId block = 0; block < code.blocks.size(); ++block) {
    for (const Instruction& instruction : code.instructions(block)) {
      for_each_read(instruction, [&](Register reg) {
        if (writes[reg].empty() || writes[reg].back() != block) add_once(reads_first[reg], block);
      });
      instruction.for_each_definition([&](Register reg) { add_once(writes[reg], block); });
    }
    for (const BasicBlockId target : code.terminator(block).targets) predecessors[target].push_back(block);
  }

  // The blocks of one register after another. They are dealt out only when all are known, which keeps a refusal quick.
  std::deque<BasicBlockId> found;
  std::vector<uint32_t> found_for(reads_first.size()), found_in(code.blocks.size());
  std::vector<Register> latest(code.blocks.size(), ~Register{0});
  for (Register reg = 0; reg < reads_first.size(); ++reg) {
    for (std::vector<BasicBlockId> work = std::move(reads_first[reg]); !work.empty();) {
      const BasicBlockId block = work.back();
      work.pop_back();
      if (std::exchange(latest[block], reg) == reg) continue;
      found.push_back(block);
      ++found_for[reg];
      ++found_in[block];
      for (const BasicBlockId predecessor : predecessors[block]) {
        if (!std::ranges::binary_search(writes[reg], predecessor)) work.push_back(predecessor);
      }
    }
    if (found.size() > max_live_entries)
      throw Error("its live registers, summed over its basic blocks, are more than 2^26");
  }
  for (BasicBlockId block = 0; block < code.blocks.size(); ++block) live_in_[block].reserve(found_in[block]);
  for (Register reg = 0; reg < found_for.size(); ++reg) {
    for (uint32_t left = found_for[reg]; left != 0; --left, found.pop_front()) live_in_[found.front()].push_back(reg);
  }
}

RegisterSet Liveness::before(const Code& code, uint32_t instruction) const {
  const BasicBlockId block = code.block_of(instruction);
  std::set<Register> live;
  for (const BasicBlockId target : code.terminator(block).targets)
    live.insert(into(target).begin(), into(target).end());
  for (uint32_t at = code.blocks[block].end; at-- > instruction;) {
    code.body.instructions[at].for_each_definition([&](Register reg) { live.erase(reg); });
    for_each_read(code.body.instructions[at], [&](Register reg) { live.insert(reg); });
  }
  return {live.begin(), live.end()};
}

}  // namespace drywarp::ptx
