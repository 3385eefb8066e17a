#include "jit/plan/likely_spaces.h"

namespace drywarp::jit {

std::vector<ptx::Space> find_likely_spaces(const ptx::Body& body) {
  using enum ptx::Opcode;
  using ptx::Space;
  std::vector<Space> spaces(body.registers.size(), Space::generic);
  // Only the way round a loop leads backwards, and a pointer has its space before it takes that.
  for (const ptx::Instruction& instruction : body.instructions) {
    if (instruction.results.size() != 1 || !instruction.results[0].is_register()) continue;
    Space& likely = spaces[instruction.results[0].index];
    if (instruction.opcode == cvta && !instruction.has(ptx::Modifier::to)) {
      if (instruction.space() == Space::shared || instruction.space() == Space::local) likely = instruction.space();
    } else if (std::ranges::count(std::array{mov, add, sub, mad, selp, and_, or_}, instruction.opcode) != 0) {
      for (const ptx::Operand& source : instruction.sources) {
        if (source.is_register() && likely == Space::generic) likely = spaces[source.index];
      }
    }
  }
  return spaces;
}

}  // namespace drywarp::jit
