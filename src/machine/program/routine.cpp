#include "machine/program/routine.h"

#include <fmt/core.h>

#include "isa/analysis/striding_loops.h"
#include "isa/form.h"
#include "machine/program/deferred_atomics.h"
#include "machine/program/kernel.h"
#include "machine/program/places.h"
#include "machine/program/refusal.h"
#include "support/demangle.h"

namespace drywarp::machine {
namespace {

using ptx::Instruction;
using ptx::Operand;
using ptx::Storage;

// A warp that strode through memory alone would use a few bytes of each page, and fight itself for the caches' sets.
// Its neighbours read on where it stops, so they should follow closely.
int32_t rounds_in_turn(uint32_t accesses) {
  constexpr uint32_t accesses_in_turn = 3;
  return accesses == 0 ? 0 : int32_t(std::bit_floor(std::max(accesses_in_turn / accesses, 1U)));
}

}  // namespace

Routine::Routine(const Kernel& kernel, const ptx::Function& function, ptx::Code code,
                 const std::vector<bool>& polling_loops)
    : kernel_(kernel),
      function_(function),
      code_(std::move(code)),
      liveness_(code_),
      registers_(lay_out_registers(code_, liveness_, !kernel.program().options().keeps_source_form)),
      reached_(code_.body.instructions.size()) {
  const Policy& policy = kernel.policy();
  size_t operands = 0;
  for (const Instruction& instruction : code_.body.instructions)
    operands += instruction.results.size() + instruction.sources.size();
  slots_.reserve(operands);  // steps point into it
  steps_.reserve(code_.body.instructions.size());
  Refusals refusals;
  for (const Instruction& instruction : code_.body.instructions)
    refusals.attempt([&] { steps_.push_back(decode(instruction)); });
  refusals.throw_if_any();
  for (ptx::BasicBlockId block = 0; block < code_.blocks.size(); ++block) {
    if (!code_.blocks[block].is_latch) continue;
    Step& latch = steps_[code_.blocks[block].end - 1];
    latch.action = Action::repeat;
    latch.round_price = polling_loops[block] ? polling_round : ordinary_round;
    if (!polling_loops[block] && policy.allows(Liberty::pauses))
      latch.rounds_in_turn = rounds_in_turn(isa::count_striding_accesses(code_, liveness_, block));
  }
  if (function.is_kernel && policy.allows(Liberty::deferred_atomics)) defer_atomics(steps_);
}

const ptx::Unit& Routine::unit() const { return kernel_.program().module().units[function_.unit]; }

void Routine::note_reached(uint32_t step) {
  if (!reached_[step].exchange(true)) reached_size_ += uint32_t(code_.instructions(code_.block_of(step)).size());
}

isa::WaitPart Routine::wait_part(uint32_t step) const {
  std::call_once(wait_parts_once_, [this] { wait_parts_ = isa::find_wait_loops(code_); });
  return wait_parts_[code_.block_of(step)];
}

void Routine::refuse(const Instruction& instruction, std::string_view reason) const {
  const std::string_view name = instruction.spelling.empty() ? info(instruction.opcode).spelling : instruction.spelling;
  throw Refusal({{std::string(name), std::string(reason), place_of(*this, instruction)}}, "");
}

Step Routine::decode(const Instruction& instruction) {
  const auto definition = isa::define(instruction);
  if (!definition) refuse(instruction, "is not supported");
  Step step{.operation = {.run = definition->run, .options = definition->options, .instruction = &instruction},
            .action = definition->description.action,
            .convergence = definition->convergence};
  if (instruction.effect() != ptx::Effect::none) step.operation.definition = &definitions_.emplace_back(*definition);
  const bool is_described = definition->description.unit != isa::Unit::undescribed || instruction.attachment;
  if (!is_described && kernel_.program().observer() != nullptr)
    refuse(instruction, "does not say what memory it uses, so it can only be run, and not checked or counted");
  if (instruction.guard) {
    step.guarded = true;
    step.guard = registers_.offsets[instruction.guard.predicate];
    step.guard_flip = instruction.guard.negated ? isa::all_lanes : 0;
  }
  for (size_t i = 0; i < std::min(instruction.targets.size(), step.next.size()); ++i) {
    step.next[i] = code_.blocks[instruction.targets[i]].first;
  }
  if (step.action == Action::call) {
    decode_call(instruction, step);
  } else {
    step.operation.results = add_slots(instruction, instruction.results, definition->results);
    step.operation.sources = add_slots(instruction, instruction.sources, definition->sources);
  }
  return step;
}

void Routine::decode_call(const Instruction& instruction, Step& step) {
  const auto parameters = [&](std::span<const Operand> operands) {
    std::vector<CallSite::Parameter> list;
    for (const Operand& operand : operands) {
      const bool in_frame = operand.kind == Operand::Kind::body_variable &&
                            code_.body.variables[operand.index].space == ptx::Space::param &&
                            !(function_.is_kernel && operand.index < function_.parameters.size());
      if (!in_frame) refuse(instruction, "is supported only with `.param` variables as arguments and results");
      const ptx::Variable& variable = code_.body.variables[operand.index];
      list.push_back({variable.frame_offset, uint32_t(variable.size)});
    }
    return list;
  };
  const std::span sources = instruction.sources;
  CallSite site{.arguments = parameters(sources.subspan(1)), .results = parameters(instruction.results)};
  if (sources[0].kind != Operand::Kind::function) {
    step.operation.sources = add_slots(instruction, sources.first(1), std::array{Storage::double_word});
  } else if (site.callee = &kernel_.program().module().functions[sources[0].index]; !site.callee->is_defined()) {
    const ExternalFunctions& externals = kernel_.program().externals();
    const auto external = externals.find(site.callee->name);
    if (external == externals.end())
      refuse(instruction,
             fmt::format("calls `{}`, which is not defined, or not supported", demangle(site.callee->name)));
    site.external = &external->second;
  }
  step.operation.options = calls_.size();
  calls_.push_back(std::move(site));
}

const isa::Slot* Routine::add_slots(const Instruction& instruction, std::span<const Operand> operands,
                                    std::span<const Storage> wanted) {
  if (operands.size() != wanted.size())
    refuse(instruction, "has the wrong number of operands, or a form that is not supported");
  const isa::Slot* first = slots_.data() + slots_.size();
  for (size_t i = 0; i < operands.size(); ++i) {
    const Operand& operand = operands[i];
    if (operand.is_immediate() && wanted[i] != Storage::quad_word) {
      slots_.push_back({reinterpret_cast<uintptr_t>(constant(operand, wanted[i])), 0});
    } else if (operand.kind == Operand::Kind::sink || operand.kind == Operand::Kind::special) {
      slots_.push_back({RegisterLayout::sink, UINTPTR_MAX});
    } else if (operand.is_register() && storage_of(operand.index) == wanted[i]) {
      slots_.push_back({registers_.offsets[operand.index], UINTPTR_MAX});
    } else {
      refuse(instruction, "has an operand of the wrong type");
    }
  }
  return first;
}

const std::byte* Routine::constant(const Operand& immediate, Storage storage) {
  uint64_t pattern = immediate.bits_as(storage == Storage::word ? ptx::Type::b32 : ptx::Type::b64);
  if (storage == Storage::word) pattern = uint32_t(pattern) * 0x1'0000'0001;
  if (storage == Storage::predicate) pattern = pattern != 0 ? UINT64_MAX : 0;
  const auto [entry, is_new] = constants_.try_emplace(pattern);
  auto& lanes = entry->second.lanes;
  for (size_t at = 0; is_new && at < lanes.size(); at += sizeof pattern)
    std::memcpy(&lanes[at], &pattern, sizeof pattern);
  return lanes.data();
}

}  // namespace drywarp::machine
