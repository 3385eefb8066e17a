#include "machine/observer.h"

#include "machine/program/routine.h"

namespace drywarp::machine {
namespace {

void run_probe(const isa::Operation& operation, isa::Warp& warp, isa::Mask active) {
  reinterpret_cast<const Probe*>(operation.options)->run(operation, warp, active);
}

}  // namespace

ptx::Instruction Probe::make(const std::shared_ptr<Probe>& probe, const ptx::Instruction& subject, Role role,
                             std::span<const Extra> sources, std::span<const Extra> results) {
  probe->subject_ = subject;
  ptx::Instruction instruction = subject.companion(ptx::Opcode::probe, {}, {}, {});
  instruction.guard = subject.guard;
  instruction.attachment = probe;
  isa::Definition& definition =
      probe->definition = {.run = run_probe, .options = reinterpret_cast<uintptr_t>(probe.get())};

  if (role != Role::beside) {
    const isa::Definition& original = probe->subject_definition_ = isa::define(subject).value();
    instruction.sources = subject.sources;
    definition.sources = original.sources;
    if (role == Role::instead) {
      instruction.results = subject.results;
      definition.results = original.results;
      definition.convergence = original.convergence;
      definition.description.action = original.description.action;
      // Lanes meet at different instructions only where these agree.
      instruction.modifiers = subject.modifiers;
      instruction.types = subject.types;
    }
  }
  for (const Extra& source : sources) {
    instruction.sources.push_back(source.operand);
    definition.sources.push_back(source.storage);
  }
  for (const Extra& result : results) {
    instruction.results.push_back(result.operand);
    definition.results.push_back(result.storage);
  }
  if (definition.convergence == isa::Convergence::member_mask && !sources.empty()) {
    instruction.sources.push_back(subject.sources.back());  // the machine looks for the mask at the end
    definition.sources.push_back(ptx::Storage::word);
  }
  return instruction;
}

}  // namespace drywarp::machine
