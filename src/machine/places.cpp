#include "machine/places.h"

#include <fmt/core.h>

#include "machine/kernel.h"

namespace drywarp::machine {

std::string place_of(const Routine& routine, const ptx::Instruction& instruction) {
  const ptx::Unit& unit = routine.kernel().program().module().units[routine.function().unit];
  const std::vector<ptx::Location>& locations = routine.code().body.locations;
  // The innermost place, and the outermost call: what lies between is usually the toolkit's.
  std::string innermost;
  std::string outermost;
  for (uint32_t at = instruction.location; at != 0; at = locations[at].inlined_at) {
    const auto file = unit.files.find(locations[at].file);
    if (file == unit.files.end() || locations[at].line == 0) continue;
    (innermost.empty() ? innermost : outermost) = fmt::format("{}:{}", file->second, locations[at].line);
  }
  if (innermost.empty())
    return fmt::format("{}:{}:{}", unit.source->name, instruction.position.line, instruction.position.column);
  return outermost.empty() ? innermost : fmt::format("{} (inlined at {})", innermost, outermost);
}

std::string coordinates(isa::Dim3 point, isa::Dim3 extent) {
  if (extent.z > 1) return fmt::format("({},{},{})", point.x, point.y, point.z);
  return extent.y > 1 ? fmt::format("({},{})", point.x, point.y) : std::to_string(point.x);
}

}  // namespace drywarp::machine
