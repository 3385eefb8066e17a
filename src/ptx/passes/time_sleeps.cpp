// nanosleep itself returns at once. A loop on the clock after it lets other warps run while the time passes.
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

void append_wait(Body& body, const Instruction& sleep) {
  const auto compute = [&](Opcode opcode, std::vector<Operand> sources) {
    const bool compares = opcode == Opcode::setp;
    const Operand result = Operand::of(body.add_register(compares ? Type::pred : Type::u32));
    body.instructions.push_back(sleep.companion(opcode, {Type::u32}, {result}, std::move(sources)));
    if (compares) body.instructions.back().modifiers = {Modifier::lt};
    return result;
  };
  const auto branch = [&](Guard guard, uint32_t label) {
    body.instructions.push_back(sleep.companion(Opcode::bra, {}, {}, {}));
    body.instructions.back().guard = guard;
    body.instructions.back().targets = {label};
  };
  const Operand clock{.kind = Operand::Kind::special, .index = uint32_t(Special::globaltimer_lo)};
  const auto again = uint32_t(body.labels.size()), awake = again + 1;

  if (sleep.guard) branch({sleep.guard.predicate, !sleep.guard.negated}, awake);
  branch({compute(Opcode::setp, {sleep.sources[0], Operand::integer(shortest_sleep)}).index}, awake);
  const Operand duration = compute(Opcode::min, {sleep.sources[0], Operand::integer(longest_sleep)});
  const Operand start = compute(Opcode::special, {clock});
  body.labels.push_back(uint32_t(body.instructions.size()));
  const Operand elapsed = compute(Opcode::sub, {compute(Opcode::special, {clock}), start});
  branch({compute(Opcode::setp, {elapsed, duration}).index}, again);
  body.labels.push_back(uint32_t(body.instructions.size()));
}

}  // namespace

void time_sleeps(Body& body) {
  if (std::ranges::none_of(body.instructions, may_be_long)) return;
  const size_t own_labels = body.labels.size();
  std::vector<uint32_t> moved_to;
  for (const Instruction& instruction : std::exchange(body.instructions, {})) {
    moved_to.push_back(uint32_t(body.instructions.size()));
    body.instructions.push_back(instruction);
    if (may_be_long(instruction)) append_wait(body, instruction);
  }
  moved_to.push_back(uint32_t(body.instructions.size()));
  for (uint32_t& label : std::span(body.labels).first(own_labels)) label = moved_to[label];
}

}  // namespace drywarp::ptx
