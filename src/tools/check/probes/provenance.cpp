// A value has the bases of all that it is computed from, so `p + (q - p)` may lie in either. Whatever could hide a
// pointer makes it incomplete.
#include "check/probes/provenance.h"

#include <bit>
#include <numeric>

#include "machine/program/kernel.h"

namespace drywarp::check {
namespace {

const Provenance unknown_pointer{.is_complete = false};

void merge(Provenance& into, const Provenance& other) {
  constexpr size_t most_bases = 8;
  for (const Base& base : other.bases) {
    const auto place = std::ranges::lower_bound(into.bases, base);
    if (place != into.bases.end() && *place == base) continue;
    if (into.bases.size() == most_bases) {
      into.is_complete = false;
    } else {
      into.bases.insert(place, base);
    }
  }
  into.is_complete = into.is_complete && other.is_complete;
}

bool moves_first_source(const ptx::Instruction& instruction) {
  return instruction.opcode == ptx::Opcode::mapa || instruction.opcode == ptx::Opcode::shfl;
}

// By more than an element's size, as a row's number is. That makes neither a pointer, nor the distance between two.
bool scales_index(const ptx::Instruction& instruction) {
  constexpr int64_t widest_element = 16;
  const bool shifts = instruction.opcode == ptx::Opcode::shl;
  if (!shifts && instruction.opcode != ptx::Opcode::mul && instruction.opcode != ptx::Opcode::mad) return false;
  const ptx::Operand& factor = instruction.sources[1];
  if (!factor.is_immediate()) return !shifts;
  return int64_t(factor.value) > (shifts ? std::countr_zero(uint64_t{widest_element}) : widest_element);
}

}  // namespace

ProvenanceAnalysis::ProvenanceAnalysis(const machine::Kernel& kernel, const machine::FunctionCode& function)
    : kernel_(kernel),
      function_(function.function),
      body_(function.with_symbols->body),
      definitions_(body_.registers.size()),
      readers_(body_.registers.size()),
      registers_(body_.registers.size()) {
  std::vector<uint32_t> all(body_.instructions.size());
  std::iota(all.rbegin(), all.rend(), 0);
  for (const uint32_t at : all) {
    body_.instructions[at].for_each_definition([&](ptx::Register reg) { definitions_[reg].push_back(at); });
    body_.instructions[at].for_each_use([&](ptx::Register reg) { readers_[reg].push_back(at); });
  }
  for (const ptx::Instruction& instruction : body_.instructions) {
    if (const ptx::Variable* depot = depot_behind(instruction))
      array_starts_.push_back(uint64_t(depot - body_.variables.data()) << 32 | uint32_t(instruction.sources[1].value));
  }
  std::ranges::sort(array_starts_);
  propagate(all, false);
  propagate(all, true);
  for (const ptx::Instruction& instruction : body_.instructions) {
    if (!instruction.sources.empty() && instruction.sources[0].is_address)
      accesses_[key_of(instruction)].push_back(
          instruction.space() == ptx::Space::param ? unknown_pointer : of_operand(instruction.sources[0]));
  }
}

Provenance ProvenanceAnalysis::of_next(const ptx::Instruction& access) {
  std::deque<Provenance>& copies = accesses_[key_of(access)];  // that inlining has made
  if (copies.empty()) return unknown_pointer;
  Provenance next = std::move(copies.front());
  copies.pop_front();
  return next;
}

// The function's variable whose very address an operand holds.
const ptx::Variable* ProvenanceAnalysis::variable_behind(const ptx::Operand& operand) const {
  const ptx::Operand* source = &operand;
  constexpr int most_moves = 3;
  for (int moves = 0; moves < most_moves && source->is_register() && definitions_[source->index].size() == 1; ++moves) {
    const ptx::Instruction& move = body_.instructions[definitions_[source->index][0]];
    if ((move.opcode != ptx::Opcode::mov && move.opcode != ptx::Opcode::cvta) || move.sources.size() != 1 ||
        move.sources[0].offset != 0)
      break;
    source = move.sources.data();
  }
  return source->kind == ptx::Operand::Kind::body_variable ? &body_.variables[source->index] : nullptr;
}

// The compilers put all of a function's arrays into one variable. They take each array's address with an unsigned
// addition, and index with signed ones.
const ptx::Variable* ProvenanceAnalysis::depot_behind(const ptx::Instruction& instruction) const {
  if (instruction.opcode != ptx::Opcode::add || instruction.type() != ptx::Type::u64 ||
      !instruction.sources[1].is_immediate())
    return nullptr;
  const ptx::Variable* variable = variable_behind(instruction.sources[0]);
  const bool is_depot = variable != nullptr && variable->name.starts_with("__local_depot");
  return is_depot && uint64_t(instruction.sources[1].value) < variable->size ? variable : nullptr;
}

Provenance ProvenanceAnalysis::of_operand(const ptx::Operand& operand) const {
  if (operand.is_register()) return registers_[operand.index];
  const bool is_of_module = operand.kind == ptx::Operand::Kind::module_variable;
  if (!is_of_module && operand.kind != ptx::Operand::Kind::body_variable) return {};
  const ptx::Variable& variable =
      (is_of_module ? kernel_.program().module().variables : body_.variables)[operand.index];
  if (variable.space == ptx::Space::shared) {
    Provenance shared;
    for (const machine::SharedVariable& placed : kernel_.shared_variables()) {
      if (variable.is_dynamic_shared() ? placed.is_dynamic : placed.name == variable.name)
        shared.bases.push_back({.type = Base::Type::shared, .offset = placed.address});
    }
    return shared;
  }
  if (!is_of_module) return unknown_pointer;
  const machine::Placement& placement = kernel_.program().placement(operand.index);
  return {{{Base::Type::variable, placement.segment, placement.offset}}};
}

Provenance ProvenanceAnalysis::of_result(const ptx::Instruction& instruction, size_t index) const {
  using enum ptx::Opcode;
  const ptx::Type type = body_.registers[instruction.results[index].index];
  if (type == ptx::Type::pred) return {};
  const bool is_wide = ptx::size_of(type) >= sizeof(uint64_t);
  if (const ptx::Variable* depot = depot_behind(instruction)) {
    const auto start = uint64_t(instruction.sources[1].value), first = uint64_t(depot - body_.variables.data()) << 32;
    const auto next = std::ranges::upper_bound(array_starts_, first + start);
    const uint64_t end = next != array_starts_.end() ? std::min(*next - first, depot->size) : depot->size;
    return {{{.type = Base::Type::local, .offset = depot->frame_offset + start, .size = end - start}}};
  }
  if (instruction.opcode == ld && instruction.space() == ptx::Space::param) {
    const ptx::Variable* parameter = variable_behind(instruction.sources[0]);
    if (parameter == nullptr || !function_.is_kernel ||
        size_t(parameter - body_.variables.data()) >= function_.parameters.size())
      return unknown_pointer;
    if (ptx::size_of(instruction.type()) != sizeof(uint64_t)) return {};
    return {{{.offset = parameter->frame_offset + uint64_t(instruction.sources[0].offset) + index * sizeof(uint64_t)}}};
  }
  if (moves_first_source(instruction)) return of_operand(instruction.sources[0]);
  if (instruction.effect() != ptx::Effect::none)
    return {.is_complete =
                ptx::size_of(instruction.type()) < sizeof(uint64_t) && (!is_wide || instruction.opcode == ld)};

  Provenance result;
  for (size_t source = 0; source < instruction.sources.size(); ++source) {
    merge(result, of_operand(instruction.sources[source]));
    if (source == 1 && is_wide && scales_index(instruction)) result.is_complete = true;
  }
  const bool joins_halves = (instruction.opcode == mov && instruction.sources.size() > 1) ||
                            instruction.opcode == bfi ||
                            (instruction.opcode == shl && instruction.sources[1].value >= 32);
  // A narrow distance may be added to a narrow address that was loaded.
  const bool is_distance = instruction.opcode == sub && !of_operand(instruction.sources[1]).bases.empty();
  if (is_wide ? joins_halves : is_distance) result.is_complete = false;
  return result;
}

// Whether a result may be a value that has no base, and is no constant either.
bool ProvenanceAnalysis::is_untraced(const ptx::Instruction& instruction, size_t index) const {
  const auto has_no_base = [&](const ptx::Operand& source) {
    return source.is_register() && registers_[source.index].bases.empty();
  };
  if (instruction.opcode == ptx::Opcode::selp)
    return has_no_base(instruction.sources[0]) || has_no_base(instruction.sources[1]);
  const bool is_constant = instruction.opcode == ptx::Opcode::mov && instruction.sources[0].is_immediate();
  return !is_constant && of_result(instruction, index).bases.empty();
}

// Once all bases are known, `judges_choices` finds the registers that hold now a traced pointer and now another.
void ProvenanceAnalysis::propagate(std::vector<uint32_t> work, bool judges_choices) {
  while (!work.empty()) {
    const ptx::Instruction& instruction = body_.instructions[work.back()];
    work.pop_back();
    for (size_t index = 0; index < instruction.results.size(); ++index) {
      if (!instruction.results[index].is_register()) continue;
      const ptx::Register reg = instruction.results[index].index;
      Provenance grown = registers_[reg];
      merge(grown, of_result(instruction, index));
      const auto is_symbol = [](const Base& base) { return base.type != Base::Type::parameter; };
      if (judges_choices && std::ranges::any_of(grown.bases, is_symbol) && is_untraced(instruction, index))
        grown.is_complete = false;
      if (grown == registers_[reg]) continue;
      registers_[reg] = std::move(grown);
      work.insert(work.end(), readers_[reg].begin(), readers_[reg].end());
    }
  }
}

}  // namespace drywarp::check
