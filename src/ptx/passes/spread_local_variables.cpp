#include <set>

#include "ptx/passes/passes.h"

namespace drywarp::ptx {

void spread_local_variables(Code& code, const Function& function, uint32_t least_gap) {
  Body& body = code.body;
  const std::span variables = std::span(body.variables).subspan(function.parameters.size() + function.results.size());
  std::set<uint64_t> cuts;
  for (const Variable& variable : variables) {
    if (variable.space == Space::local) cuts.insert({variable.frame_offset, variable.frame_offset + variable.size});
  }
  // Inlined calls share their part of the frame.
  for (const Variable& variable : variables) {
    if (variable.space == Space::shared || variable.size == 0) continue;
    cuts.erase(cuts.upper_bound(variable.frame_offset), cuts.lower_bound(variable.frame_offset + variable.size));
  }
  const std::vector<uint64_t> sorted(cuts.begin(), cuts.end());
  const uint32_t gap = std::max(least_gap, body.frame_alignment);
  for (Variable& variable : variables)
    variable.frame_offset += gap * uint32_t(std::ranges::upper_bound(sorted, variable.frame_offset) - sorted.begin());
  body.frame_size += gap * uint32_t(sorted.size());
}

}  // namespace drywarp::ptx
