#include "isa/analysis/wait_loops.h"
#include "isa/definition.h"

namespace drywarp::isa {

using ptx::BasicBlockId;
using ptx::Code;
using ptx::Instruction;
using ptx::Register;

namespace {

// A value is steady if it is the same in every round while memory stays the same. Within the loop, that is followed
// only from one instruction of a block to the next.
bool only_waits(const Code& code, BasicBlockId header, BasicBlockId latch) {
  std::vector<bool> invariant(code.body.registers.size(), true);
  for (BasicBlockId block = header; block <= latch; ++block) {
    for (const Instruction& instruction : code.instructions(block))
      instruction.for_each_definition([&](Register reg) { invariant[reg] = false; });
  }
  bool wanders = false;       // a branch so far may go another way in another round
  BasicBlockId furthest = 0;  // that the branches from there on reach
  for (BasicBlockId block = header; block < latch; ++block) {
    std::vector<bool> steady = invariant;
    bool is_steady = true;
    for (const Instruction& instruction : code.instructions(block)) {
      const Description description = describe(instruction);
      is_steady = description.unit != Unit::special || !description.polls;  // as a clock does
      instruction.for_each_use([&](Register reg) { is_steady = is_steady && steady[reg]; });
      const Repeat repeat = description.repeat;
      if (repeat == Repeat::matters || (repeat == Repeat::same_with_same_sources && !is_steady)) return false;
      instruction.for_each_definition([&](Register reg) { steady[reg] = is_steady && !instruction.guard; });
    }
    const Instruction& branch = code.terminator(block);
    const auto is_outside = [&](BasicBlockId target) { return target > latch; };
    const bool may_leave = describe(branch).action == Action::exit || std::ranges::any_of(branch.targets, is_outside);
    if (may_leave && (!is_steady || furthest > block)) return false;
    wanders = wanders || !is_steady;
    for (const BasicBlockId target : branch.targets) {
      if (wanders && !is_outside(target)) furthest = std::max(furthest, target);
    }
  }
  return true;
}

}  // namespace

std::vector<WaitPart> find_wait_loops(const Code& code) {
  std::vector<WaitPart> parts(code.blocks.size());
  // An outer loop's latch comes after those of the loops in it.
  for (BasicBlockId latch = 0; latch < code.blocks.size(); ++latch) {
    if (!code.blocks[latch].is_latch) continue;
    const BasicBlockId header = code.terminator(latch).targets[0];
    if (!only_waits(code, header, latch)) continue;
    std::fill(parts.begin() + header, parts.begin() + latch, WaitPart::body);
    parts[latch] = WaitPart::latch;
  }
  return parts;
}

}  // namespace drywarp::isa
