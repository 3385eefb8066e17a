#include "isa/analysis/dependent_launch.h"

#include "isa/definition.h"
#include "ptx/passes/passes.h"

namespace drywarp::isa {

// One pass is enough, since only a loop's latch branches backwards.
bool acts_before_grid_wait(const ptx::Code& code) {
  std::vector<bool> is_reached(code.blocks.size());
  is_reached[0] = true;
  for (ptx::BasicBlockId block = 0; block < code.blocks.size(); ++block) {
    if (!is_reached[block]) continue;
    for (const ptx::Instruction& instruction : code.instructions(block)) {
      if (ptx::is_grid_wait(instruction) && !instruction.guard) break;
      const Description description = describe(instruction);
      if (description.action == Action::call || std::ranges::any_of(description.accesses, &Access::may_be_global))
        return true;
      for (const ptx::BasicBlockId target : instruction.targets) is_reached[target] = true;
    }
  }
  return false;
}

}  // namespace drywarp::isa
