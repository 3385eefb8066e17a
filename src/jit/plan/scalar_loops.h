// Finds the loops in which each lane walks a list of its own. A round of such a loop gathers, and takes as long for one
// lane as for all, so a warp that has few lanes left in it is quicker to run one lane after another in scalar code.
#pragma once

#include "jit/plan/plan.h"

namespace drywarp::jit {

// An innermost loop. Lanes that leave it wait where they would in the warp's code. Each register that it carries is
// varying or uniform, so lanes that have all gone the same number of rounds can go on together.
struct ScalarLoop {
  Region blocks;                  // from the header to the latch
  unsigned max_lanes = 0;         // with more, vectors are quicker
  std::vector<Register> cursors;  // the varying global addresses that it carries

  BasicBlockId latch() const { return blocks.end - 1; }
};

std::optional<ScalarLoop> find_scalar_loop(const Plan& plan, BasicBlockId header);

}  // namespace drywarp::jit
