#include "machine/program/places.h"

#include <fmt/core.h>

#include "machine/program/kernel.h"

namespace drywarp::machine {

std::vector<SourceLine> source_lines(const ptx::Unit& unit, const ptx::Body& body,
                                     const ptx::Instruction& instruction) {
  std::vector<SourceLine> lines;
  for (uint32_t at = instruction.location; at != 0; at = body.locations[at].inlined_at) {
    const auto file = unit.files.find(body.locations[at].file);
    if (file != unit.files.end() && body.locations[at].line != 0)
      lines.push_back({file->second, body.locations[at].line});
  }
  return lines;
}

std::string place_of(const Routine& routine, const ptx::Instruction& instruction) {
  const ptx::Unit& unit = routine.unit();
  const std::vector<SourceLine> lines = source_lines(unit, routine.code().body, instruction);
  if (lines.empty())
    return fmt::format("{}:{}:{}", unit.source->name, instruction.position.line, instruction.position.column);
  // The innermost place, and the outermost call: what lies between is usually the toolkit's.
  const std::string innermost = fmt::format("{}:{}", lines.front().file, lines.front().line);
  return lines.size() == 1 ? innermost
                           : fmt::format("{} (inlined at {}:{})", innermost, lines.back().file, lines.back().line);
}

std::string coordinates(isa::Dim3 point, isa::Dim3 extent) {
  if (extent.z > 1) return fmt::format("({},{},{})", point.x, point.y, point.z);
  return extent.y > 1 ? fmt::format("({},{})", point.x, point.y) : std::to_string(point.x);
}

}  // namespace drywarp::machine
