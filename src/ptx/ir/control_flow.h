// A function as basic blocks, in the order in which a warp's lanes reconverge.
#pragma once

#include <span>
#include <vector>

#include "ptx/ir/module.h"

namespace drywarp::ptx {

using BasicBlockId = uint32_t;

struct BasicBlock {
  uint32_t first = 0;  // instruction
  uint32_t end = 0;
  bool is_header = false;
  bool is_latch = false;  // the last block of a loop: nothing but the loop's one backward branch
};

// Each loop is a contiguous run of blocks, and every other branch goes forward. A warp that always runs the earliest
// block with waiting lanes therefore reconverges as soon as it can.
//
// A block ends with its only control instruction, whose targets are:
//   bra             {target}, or with a guard {where it holds, where it does not}, which differ
//   brx             the table
//   bar, call       {the block that follows}; so too alloca, stacksave and stackrestore
//   exit            nothing, or with a guard {where the other lanes go}
//   ret             nothing; a device function has at most one, and a kernel none
// Nothing branches to block 0.
struct Code {
  Body body;
  std::vector<BasicBlock> blocks;

  std::span<const Instruction> instructions(BasicBlockId block) const {
    return std::span(body.instructions).subspan(blocks[block].first, blocks[block].end - blocks[block].first);
  }
  const Instruction& terminator(BasicBlockId block) const { return body.instructions[blocks[block].end - 1]; }
  BasicBlockId block_of(uint32_t instruction) const {
    return BasicBlockId(std::ranges::upper_bound(blocks, instruction, {}, &BasicBlock::first) - blocks.begin() - 1);
  }
};

Code build_control_flow(Body body, bool is_kernel);

}  // namespace drywarp::ptx
