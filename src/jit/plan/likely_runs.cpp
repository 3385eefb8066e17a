#include "jit/plan/likely_runs.h"

namespace drywarp::jit {

std::vector<bool> find_likely_runs(const ptx::Body& body, const Divergence& divergence) {
  using enum ptx::Opcode;
  constexpr std::array keep_runs{mov, add, sub, mad, mul, shl, cvt, cvta, min, max, div, rem, xor_};
  std::vector<bool> likely(body.registers.size(), true);
  const auto is_likely = [&](const ptx::Operand& source) { return !source.is_register() || likely[source.index]; };
  // One pass may miss what comes round a loop, and a wrong guess costs only a test.
  for (const ptx::Instruction& instruction : body.instructions) {
    if (instruction.results.empty() || divergence.result_shape(instruction).is_linear()) continue;
    if (std::ranges::count(keep_runs, instruction.opcode) == 0 || !std::ranges::all_of(instruction.sources, is_likely))
      instruction.for_each_definition([&](Register reg) { likely[reg] = false; });
  }
  return likely;
}

}  // namespace drywarp::jit
