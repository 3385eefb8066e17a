// No instruction blocks its host thread. One that takes time is followed by a loop, in which other warps can run.
#include <utility>

#include "ptx/passes/passes.h"

namespace drywarp::ptx {
namespace {

// In nanoseconds. Shorter sleeps pace a polling loop, which gives way anyway; longer ones a card cuts short.
constexpr int64_t shortest_sleep = 1'000;
constexpr int64_t longest_sleep = 1'000'000;

bool may_be_long(const Instruction& instruction) {
  if (instruction.opcode != Opcode::nanosleep || instruction.sources.size() != 1) return false;
  return !instruction.sources[0].is_immediate() || instruction.sources[0].value >= shortest_sleep;
}

// Each of these gives the predicate under which its loop ends. The loop starts at the last label that it adds.
Register append_primary_test(Body& body, const Instruction& wait, uint32_t /*end*/) {
  const Register has_ended = body.add_register(Type::pred);
  body.labels.push_back(uint32_t(body.instructions.size()));
  body.instructions.push_back(wait.companion(Opcode::griddepcontrol, {}, {Operand::of(has_ended)}, {}));
  body.instructions.back().modifiers = {Modifier::test_wait};
  return has_ended;
}

Register append_clock_test(Body& body, const Instruction& sleep, uint32_t end) {
  const auto compute = [&](Opcode opcode, std::vector<Operand> sources) {
    const bool compares = opcode == Opcode::setp;
    const Operand result = Operand::of(body.add_register(compares ? Type::pred : Type::u32));
    body.instructions.push_back(sleep.companion(opcode, {Type::u32}, {result}, std::move(sources)));
    if (compares) body.instructions.back().modifiers = {Modifier::ge};
    return result;
  };
  const Operand clock{.kind = Operand::Kind::special, .index = uint32_t(Special::globaltimer_lo)};
  append_branch(body, sleep, {compute(Opcode::setp, {sleep.sources[0], Operand::integer(shortest_sleep)}).index, true},
                end);
  const Operand duration = compute(Opcode::min, {sleep.sources[0], Operand::integer(longest_sleep)});
  const Operand start = compute(Opcode::special, {clock});
  body.labels.push_back(uint32_t(body.instructions.size()));
  const Operand elapsed = compute(Opcode::sub, {compute(Opcode::special, {clock}), start});
  return compute(Opcode::setp, {elapsed, duration}).index;
}

void add_loops(Body& body, bool (*needs_one)(const Instruction&),
               Register (*append_test)(Body&, const Instruction&, uint32_t)) {
  if (std::ranges::none_of(body.instructions, needs_one)) return;
  const size_t own_labels = body.labels.size();
  std::vector<uint32_t> moved_to;
  for (const Instruction& instruction : std::exchange(body.instructions, {})) {
    moved_to.push_back(uint32_t(body.instructions.size()));
    body.instructions.push_back(instruction);
    if (!needs_one(instruction)) continue;
    const auto end = uint32_t(body.labels.size());
    body.labels.emplace_back();
    if (instruction.guard)
      append_branch(body, instruction, {instruction.guard.predicate, !instruction.guard.negated}, end);
    const Register is_over = append_test(body, instruction, end);
    append_branch(body, instruction, {is_over, true}, uint32_t(body.labels.size() - 1));
    body.labels[end] = uint32_t(body.instructions.size());
  }
  moved_to.push_back(uint32_t(body.instructions.size()));
  for (uint32_t& label : std::span(body.labels).first(own_labels)) label = moved_to[label];
}

}  // namespace

void time_sleeps(Body& body) { add_loops(body, may_be_long, append_clock_test); }
void await_primary(Body& body) { add_loops(body, is_grid_wait, append_primary_test); }

}  // namespace drywarp::ptx
