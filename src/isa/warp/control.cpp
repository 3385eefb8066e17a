// Branches, calls, barriers and the stack. They have no handlers, since the machine carries them out.
#include "isa/families.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Opcode;
using ptx::Storage;

Definition control_of(Action action, bool is_collective = true) {
  const bool only_steers = action == Action::branch || action == Action::exit;
  return {.description = {.unit = Unit::control,
                          .is_collective = is_collective,
                          .repeat = only_steers ? Repeat::nothing : Repeat::matters,
                          .action = action}};
}

Choice define_barrier(Form& form) {
  const bool is_aligned = form.take(Modifier::aligned) || form.opcode() == Opcode::bar;
  if (take_ordering(form).scope == Scope::cluster) {
    const auto half = form.take_one_of({Modifier::arrive, Modifier::wait});
    return half ? Choice(control_of(half == Modifier::arrive ? Action::cluster_arrive : Action::cluster_wait))
                : std::nullopt;
  }
  const bool reduces = form.take(Modifier::red);
  const auto kind = reduces ? form.take_one_of({Modifier::popc, Modifier::and_, Modifier::or_})
                            : form.take_one_of({Modifier::sync, Modifier::arrive});
  const std::vector<ptx::Operand>& sources = form.instruction().sources;
  if (!kind) return std::nullopt;
  const bool waits = kind != Modifier::arrive, has_count = sources.size() > (reduces ? 2 : 1);
  const bool is_first = !sources.empty() && sources[0].is_immediate() && sources[0].value == 0;
  Definition definition = control_of(Action::barrier);
  definition.description.barrier = {waits, has_count, is_aligned, form.take(Modifier::warpgroup),
                                    waits && !has_count && is_first};
  definition.sources.assign(has_count ? 2 : 1, Storage::word);
  if (reduces) {
    definition.sources.push_back(Storage::predicate);
    definition.results = {kind == Modifier::popc ? Storage::word : Storage::predicate};
  }
  return definition;
}

// An alloca's sources are the size and perhaps an alignment.
Definition define_stack_use(const ptx::Instruction& instruction) {
  Definition definition = control_of(Action::move_stack_top);
  const Storage storage = ptx::storage_of(instruction.type());
  if (instruction.opcode != Opcode::stackrestore) definition.results = {storage};
  if (instruction.opcode != Opcode::stacksave) definition.sources = {storage};
  if (instruction.opcode == Opcode::alloca && instruction.sources.size() > 1)
    definition.sources.push_back(Storage::word);
  return definition;
}

}  // namespace

Choice define_control(Form& form) {
  form.ignore({Modifier::uni});
  switch (form.opcode()) {
    case Opcode::bra: return control_of(Action::branch, false);
    case Opcode::exit: return control_of(Action::exit, false);
    case Opcode::call: return control_of(Action::call);  // the callee may involve anyone
    case Opcode::ret: return control_of(Action::return_to_caller);
    case Opcode::bar:
    case Opcode::barrier: return define_barrier(form);
    case Opcode::brx: {
      form.ignore({Modifier::idx});
      Definition definition = control_of(Action::branch_by_table, false);
      definition.sources = {Storage::word};
      return definition;
    }
    default: return define_stack_use(form.instruction());
  }
}

}  // namespace drywarp::isa
