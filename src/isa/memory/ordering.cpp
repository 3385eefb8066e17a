// Fences, sleeps and traps, and the hints that make no difference on this machine.
#include <atomic>

#include "isa/families.h"
#include "isa/fault.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Opcode;
using ptx::Storage;

template <std::memory_order Order>
void fence(const Operation& /*operation*/, Warp& /*warp*/, Mask /*active*/) {
  std::atomic_thread_fence(Order);
}

void trap(const Operation& operation, Warp& /*warp*/, Mask active) {
  raise({FaultKind::trap, &operation, first_lane(active)});
}

// A policy is opaque, and no access here looks at it.
void create_policy(const Operation& operation, Warp& warp, Mask active) {
  for_each_lane(active, [&](unsigned lane) { operation.result<uint64_t>(warp, 0)[lane] = 0; });
}

// A cluster runs on one host thread at a time, and nothing is asynchronous, so only wider scopes need the host's fence.
Definition define_fence(Form& form) {
  using enum Modifier;
  const bool local = form.take_one_of({cta, cluster, proxy}).has_value();
  const bool sequential = form.take(sc) || form.opcode() == Opcode::membar;
  ignore_memory_order(form);
  form.ignore({gl, alias, async_, mbarrier_init, sync_restrict_cta, sync_restrict_cluster});
  if (local) return {do_nothing};
  return {sequential ? fence<std::memory_order_seq_cst> : fence<std::memory_order_acq_rel>};
}

}  // namespace

void do_nothing(const Operation& /*operation*/, Warp& /*warp*/, Mask /*active*/) {}

Choice define_ordering(Form& form) {
  switch (form.opcode()) {
    case Opcode::fence:
    case Opcode::membar: return define_fence(form);
    // The shortest sleep allowed is none; the machine yields in the loop around it.
    case Opcode::nanosleep: return Definition{do_nothing, {}, {Storage::word}};
    default: return Definition{trap};
  }
}

Choice define_hint(Form& form) {
  using enum Modifier;
  // A dependent launch starts only after the grid before it has ended, so griddepcontrol has nothing to wait for.
  form.ignore({l1, l2, l2_evict_normal, l2_evict_unchanged, l2_evict_first, l2_evict_last, fractional, range,
               launch_dependents, wait, inc, dec, sync, aligned});
  Definition definition{do_nothing};
  for (const ptx::Operand& source : form.instruction().sources) {
    definition.sources.push_back(source.is_address ? address_storage(form.instruction().space()) : Storage::word);
  }
  if (form.opcode() == Opcode::createpolicy) {
    definition.run = create_policy;
    definition.results = {Storage::double_word};
  }
  return definition;
}

}  // namespace drywarp::isa
