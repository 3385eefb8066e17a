#include "ptx/passes/inliner.h"

#include <span>
#include <utility>

#include "ptx/passes/passes.h"
#include "ptx/syntax/declaration.h"
#include "ptx/syntax/parser.h"

namespace drywarp::ptx {
namespace {

// In instructions. A call costs as much as some tens, but every copy must be compiled.
constexpr size_t max_callee_size = 200;
constexpr size_t max_caller_size = 20'000;
constexpr int max_depth = 64;
constexpr size_t max_indirect_targets = 6;
// In bytes. Larger frames, and those of a recursion, stay apart so that they count towards a card's stack.
constexpr uint32_t max_callee_frame = 256;

bool passes(const Body& body, std::span<const Operand> operands, std::span<const Variable> parameters) {
  return std::ranges::equal(operands, parameters, [&](const Operand& operand, const Variable& parameter) {
    if (operand.kind != Operand::Kind::body_variable) return false;
    const Variable& variable = body.variables[operand.index];
    return variable.space == Space::param && variable.size == parameter.size &&
           variable.alignment >= parameter.alignment;
  });
}

// Appends a callee's instructions to `body`. The call's own variables stand for its parameters and results, and the
// rest of its frame goes after `frame_end`.
void splice(Body& body, const Instruction& call, const Body& callee, uint32_t frame_end) {
  const auto first_register = Register(body.registers.size());
  body.registers.insert(body.registers.end(), callee.registers.begin(), callee.registers.end());

  std::vector<uint32_t> variables;
  for (const Operand& argument : std::span(call.sources).subspan(1)) variables.push_back(argument.index);
  for (const Operand& result : call.results) variables.push_back(result.index);
  const auto base = uint32_t(align_up(frame_end, callee.frame_alignment));
  for (const Variable& variable : std::span(callee.variables).subspan(variables.size())) {
    variables.push_back(uint32_t(body.variables.size()));
    body.variables.push_back(variable);
    body.variables.back().frame_offset += base;
  }
  body.frame_size = std::max(body.frame_size, base + callee.frame_size);
  body.frame_alignment = std::max(body.frame_alignment, callee.frame_alignment);

  const auto location = [&, first = uint32_t(body.locations.size() - 1)](uint32_t own) {
    return own == 0 ? call.location : first + own;
  };
  for (Location place : std::span(callee.locations).subspan(1)) {
    place.inlined_at = location(place.inlined_at);
    body.locations.push_back(place);
  }

  const auto first_label = uint32_t(body.labels.size());
  const auto start = uint32_t(body.instructions.size());
  for (const uint32_t label : callee.labels) body.labels.push_back(start + label);
  const auto way_out = uint32_t(body.labels.size());
  body.labels.push_back(start + uint32_t(callee.instructions.size()));

  for (Instruction instruction : callee.instructions) {
    for (auto* operands : {&instruction.results, &instruction.sources}) {
      for (Operand& operand : *operands) {
        if (operand.is_register()) operand.index += first_register;
        if (operand.kind == Operand::Kind::body_variable) operand.index = variables[operand.index];
      }
    }
    if (instruction.guard) instruction.guard.predicate += first_register;
    for (uint32_t& target : instruction.targets) target += first_label;
    if (instruction.opcode == Opcode::ret) {
      instruction.opcode = Opcode::bra;
      instruction.targets = {way_out};
    }
    instruction.location = location(instruction.location);
    body.instructions.push_back(std::move(instruction));
  }
}

uint32_t add_label(Body& body) {
  body.labels.emplace_back();
  return uint32_t(body.labels.size() - 1);
}

void place_label(Body& body, uint32_t label) { body.labels[label] = uint32_t(body.instructions.size()); }

// Gives the label at which lanes go on whose pointer names another function.
uint32_t append_target_test(Body& body, const Instruction& call, uint32_t function) {
  const Operand address = Operand::of(body.add_register(Type::u64)),
                differs = Operand::of(body.add_register(Type::pred));
  body.instructions.push_back(
      call.companion(Opcode::mov, {Type::u64}, {address}, {{.kind = Operand::Kind::function, .index = function}}));
  body.instructions.push_back(
      call.companion(Opcode::setp, {Type::u64}, {differs}, {Operand::of(call.sources[0].index), address}));
  body.instructions.back().modifiers = {Modifier::ne};
  const uint32_t next = add_label(body);
  append_branch(body, call, {differs.index}, next);
  return next;
}

size_t count_parts(const Body& body) {
  size_t count = 1 + body.labels.size() + body.registers.size() + body.variables.size() + body.locations.size();
  for (const Instruction& instruction : body.instructions) {
    count += 1 + instruction.results.size() + instruction.sources.size() + instruction.targets.size() +
             instruction.types.size() + instruction.spaces.size() + instruction.modifiers.size();
  }
  return count;
}

// In a kernel, ld.param through a register would read the kernel's own parameters. What alloca takes, only a return
// gives back.
bool can_move(const Body& callee) {
  const auto is_shared = [](const Variable& variable) { return variable.space == Space::shared; };
  const auto needs_own_frame = [](const Instruction& instruction) {
    if (uses_stack_top(instruction.opcode)) return true;
    return instruction.space() == Space::param && std::ranges::none_of(instruction.sources, [](const Operand& source) {
             return source.kind == Operand::Kind::body_variable;
           });
  };
  return std::ranges::none_of(callee.variables, is_shared) &&
         std::ranges::none_of(callee.instructions, needs_own_frame);
}

}  // namespace

std::vector<const Function*> Inliner::targets_of(const Body& body, const Instruction& call) const {
  if (call.opcode != Opcode::call || call.guard || body.instructions.size() >= max_caller_size) return {};
  const Operand& target = call.sources[0];
  std::vector<const Function*> targets;
  if (target.kind == Operand::Kind::function) targets = {&module_.functions[target.index]};
  if (indirect_targets_ && target.is_register() && storage_of(body.registers[target.index]) == Storage::double_word)
    std::ranges::copy(indirect_targets_(), std::back_inserter(targets));
  std::erase_if(targets, [&](const Function* callee) {
    return !passes(body, std::span(call.sources).subspan(1), callee->parameters) ||
           !passes(body, call.results, callee->results);
  });
  return targets.size() <= max_indirect_targets ? targets : std::vector<const Function*>{};
}

const Body* Inliner::inlinable(const Function& caller, const Function& callee, int depth) {
  if (!callee.is_defined() || callee.is_kernel || callee.unit != caller.unit || depth == max_depth) return nullptr;
  if (open_.contains(&callee)) recursive_.insert(open_.begin(), open_.end());
  const auto [entry, is_new] = callees_.try_emplace(&callee);
  if (is_new) {
    Body expanded = expand(callee, depth + 1);
    if (expanded.instructions.size() <= max_callee_size && expanded.frame_size <= max_callee_frame &&
        !recursive_.contains(&callee) && can_move(expanded))
      entry->second = std::move(expanded);
  }
  return entry->second ? &*entry->second : nullptr;
}

Body Inliner::expand(const Function& function, int depth) {
  Body body = parse_body(module_, function);
  open_.insert(&function);
  const uint32_t frame_end = body.frame_size;
  const size_t own_labels = body.labels.size();
  std::vector<uint32_t> moved_to;
  for (Instruction& instruction : std::exchange(body.instructions, {})) {
    moved_to.push_back(uint32_t(body.instructions.size()));
    bool is_replaced = false;
    std::optional<uint32_t> after;
    for (const Function* target : targets_of(body, instruction)) {
      const Body* callee = inlinable(function, *target, depth);
      if (callee == nullptr || uint64_t{frame_end} + callee->frame_size >= max_frame_size ||
          !copies_.take(count_parts(*callee)))
        continue;
      is_replaced = !instruction.sources[0].is_register();
      if (is_replaced) {
        splice(body, instruction, *callee, frame_end);
        continue;
      }
      if (!after) after = add_label(body);
      const uint32_t next = append_target_test(body, instruction, uint32_t(target - module_.functions.data()));
      splice(body, instruction, *callee, frame_end);
      append_branch(body, instruction, {}, *after);
      place_label(body, next);
    }
    if (!is_replaced) body.instructions.push_back(std::move(instruction));
    if (after) place_label(body, *after);
  }
  moved_to.push_back(uint32_t(body.instructions.size()));
  for (uint32_t& label : std::span(body.labels).first(own_labels)) label = moved_to[label];
  open_.erase(&function);
  return body;
}

}  // namespace drywarp::ptx
