#include "isa/analysis/positions.h"
#include "isa/analysis/lane_shape.h"
#include "isa/definition.h"

#include <array>

namespace drywarp::isa {

using ptx::Code;
using ptx::Instruction;
using ptx::Modifier;
using ptx::Opcode;
using ptx::Operand;
using ptx::Register;
using ptx::Space;
using ptx::Special;
using ptx::Type;

namespace {

Special special_of(const Instruction& instruction) { return Special(instruction.sources[0].index); }

bool works_alone(const Instruction& instruction) {
  const Description description = describe(instruction);
  const auto is_shared = [](Space space) { return space == Space::shared || space == Space::shared_cluster; };
  return description.unit != Unit::undescribed && description.unit != Unit::fence && !description.is_collective &&
         std::ranges::none_of(instruction.spaces, is_shared);
}

// What a value holds of the grouping along one axis. An exact one is the same number in any type of 32 bits or more.
// The others have something neutral added, which may wrap around.
enum class Part : uint8_t {
  neutral,
  thread,
  block_size,
  block,
  grid_size,
  block_start,
  offset_thread,
  offset_block_start,
};

bool is_exact(Part part) { return part < Part::offset_thread; }

Part with_offset(Part part) {
  if (part == Part::thread) return Part::offset_thread;
  return part == Part::block_start ? Part::offset_block_start : part;
}

std::optional<Part> sum(Part a, Part b) {
  const auto [low, high] = std::minmax({with_offset(a), with_offset(b)});
  if (high == Part::neutral || (low == Part::offset_thread && high == Part::offset_block_start)) return Part::neutral;
  return low == Part::neutral && !is_exact(high) ? std::optional(high) : std::nullopt;
}

std::optional<Part> product(Part a, Part b) {
  const auto [low, high] = std::minmax({a, b});
  if (high == Part::neutral || (low == Part::block_size && high == Part::grid_size)) return Part::neutral;
  return low == Part::block_size && high == Part::block ? std::optional(Part::block_start) : std::nullopt;
}

Part part_in(Special special, unsigned axis) {
  const auto is = [&](Special x) { return unsigned(special) == unsigned(x) + axis; };
  if (is(Special::tid_x)) return Part::thread;
  if (is(Special::ntid_x)) return Part::block_size;
  if (is(Special::ctaid_x)) return Part::block;
  return is(Special::nctaid_x) ? Part::grid_size : Part::neutral;
}

// Nothing where the instruction gives the grouping away. Not all of its sources are neutral.
std::optional<Part> combine(const Instruction& instruction, std::span<const Part> sources) {
  const auto is_wide_integer = [](Type type) { return is_integer(type) && size_of(type) >= 4; };
  const auto is_harmless = [](Modifier modifier) { return modifier == Modifier::lo || modifier == Modifier::wide; };
  if (instruction.results.size() != 1 || !std::ranges::all_of(instruction.types, is_wide_integer) ||
      !std::ranges::all_of(instruction.modifiers, is_harmless))
    return std::nullopt;
  const auto is = [&](Opcode opcode, size_t count) { return instruction.opcode == opcode && sources.size() == count; };
  if (is(Opcode::mov, 1) || (is(Opcode::cvt, 1) && is_exact(sources[0]))) return sources[0];
  if (is(Opcode::add, 2) || (is(Opcode::sub, 2) && sources[1] == Part::neutral)) return sum(sources[0], sources[1]);
  if (is(Opcode::mul, 2)) return product(sources[0], sources[1]);
  const auto first = is(Opcode::mad, 3) ? product(sources[0], sources[1]) : std::nullopt;
  if (!first) return std::nullopt;
  return sum(*first, sources[2]);
}

}  // namespace

bool threads_work_alone(const Code& code) { return std::ranges::all_of(code.body.instructions, works_alone); }

// A register holds the same part throughout, so one pass is enough.
bool knows_only_position(const Code& code, unsigned axis) {
  std::vector<std::optional<Part>> parts(code.body.registers.size());
  const auto settle = [&](const Operand& operand, Part part) {
    if (!operand.is_register()) return part;
    std::optional<Part>& known = parts[operand.index];
    return *(known = known.value_or(part));
  };
  std::vector<Part> sources;
  for (const Instruction& instruction : code.body.instructions) {
    sources.clear();
    for (const Operand& source : instruction.sources) sources.push_back(settle(source, Part::neutral));
    std::optional<Part> part = Part::neutral;
    if (instruction.opcode == Opcode::special) {
      part = part_in(special_of(instruction), axis);
    } else if (std::ranges::any_of(sources, [](Part source) { return source != Part::neutral; })) {
      part = combine(instruction, sources);
    }
    if (!part) return false;
    for (const Operand& result : instruction.results) {
      if (settle(result, *part) != *part) return false;
    }
  }
  return true;
}

bool accesses_follow_x(const Code& code) {
  constexpr int64_t near = 64;
  const std::vector<LaneShape> shapes = guess_shapes(code.body, {});
  for (const Instruction& instruction : code.body.instructions) {
    for (const Access& access : describe(instruction).accesses) {
      const Operand& address = instruction.sources[access.address];
      if (!access.may_be_global() || !address.is_register()) continue;
      if (!shapes[address.index].is_linear() || uint64_t(shapes[address.index].offset(1)) + near > 2 * near)
        return false;
    }
  }
  return true;
}

bool reads_thread_y(const Code& code) {
  return std::ranges::any_of(code.body.instructions, [](const Instruction& instruction) {
    return instruction.opcode == Opcode::special && special_of(instruction) == Special::tid_y;
  });
}

void exchange_x_and_y(Code& code) {
  for (Instruction& instruction : code.body.instructions) {
    if (instruction.opcode != Opcode::special) continue;
    const Special special = special_of(instruction);
    if (part_in(special, 0) != Part::neutral) ++instruction.sources[0].index;
    if (part_in(special, 1) != Part::neutral) --instruction.sources[0].index;
  }
}

}  // namespace drywarp::isa
