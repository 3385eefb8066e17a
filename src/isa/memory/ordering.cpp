// Fences, dependent launches, sleeps and traps, and the hints that make no difference on this machine.
#include <atomic>
#include <utility>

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

// A cluster runs on one host thread at a time, with its operations in flight, so only wider scopes need the host's
// fence.
Definition define_fence(Form& form) {
  using enum Modifier;
  const Proxy path = !form.take(proxy)                           ? Proxy::generic
                     : form.take_one_of({async_, async_generic}) ? Proxy::async
                     : form.take(tensormap_generic)              ? Proxy::tensor_map
                                                                 : Proxy::alias;
  const Ordering ordering = take_ordering(
      form, {.order = form.opcode() == Opcode::membar ? Order::sequential : Order::acq_rel, .proxy = path});
  form.ignore({alias, mbarrier_init, sync_restrict_cta, sync_restrict_cluster});
  const Handler run = ordering.scope < Scope::device || path != Proxy::generic ? do_nothing
                      : ordering.order == Order::sequential                    ? fence<std::memory_order_seq_cst>
                                                                               : fence<std::memory_order_acq_rel>;
  const bool names_map = path == Proxy::tensor_map && ordering.order == Order::acquire;
  return {.run = run,
          .sources = names_map ? std::vector{Storage::double_word, Storage::word} : std::vector<Storage>{},
          .description = {.unit = Unit::fence, .polls = true, .repeat = Repeat::nothing, .fence = ordering}};
}

void trigger_dependents(const Operation& /*operation*/, Warp& warp, Mask /*active*/) {
  if (std::exchange(warp.block->triggered, warp.block->index) != warp.block->index)
    warp.grid().services->count_trigger();
}

void test_primary(const Operation& operation, Warp& warp, Mask active) {
  operation.set_predicate(warp, 0, active, warp.grid().services->has_primary_ended() ? all_lanes : 0);
}

}  // namespace

void do_nothing(const Operation& /*operation*/, Warp& /*warp*/, Mask /*active*/) {}

Choice define_ordering(Form& form) {
  switch (form.opcode()) {
    case Opcode::fence:
    case Opcode::membar: return define_fence(form);
    // The shortest sleep allowed is none; the machine yields in the loop around it.
    case Opcode::nanosleep:
      return Definition{.run = do_nothing,
                        .sources = {Storage::word},
                        .description = {.unit = Unit::none, .polls = true, .repeat = Repeat::nothing}};
    default: return Definition{.run = trap, .description = {.unit = Unit::none}};
  }
}

// A wait that is left as it was written has nothing to wait for; see ptx::await_primary.
Choice define_grid_dependency(Form& form) {
  const auto which = form.take_one_of({Modifier::launch_dependents, Modifier::wait, Modifier::test_wait});
  if (!which) return std::nullopt;
  if (which != Modifier::test_wait) {
    return Definition{.run = which == Modifier::wait ? do_nothing : trigger_dependents,
                      .description = {.unit = Unit::none, .is_collective = true}};
  }
  return Definition{.run = test_primary,
                    .results = {Storage::predicate},
                    .description = {.unit = Unit::special, .polls = true, .repeat = Repeat::nothing}};
}

Choice define_hint(Form& form) {
  using enum Modifier;
  form.ignore({l1, l2, l2_evict_normal, l2_evict_unchanged, l2_evict_first, l2_evict_last, fractional, range, inc, dec,
               sync, tensormap});
  Definition definition{.run = do_nothing, .description = {.unit = Unit::none, .is_collective = form.take(aligned)}};
  for (const ptx::Operand& source : form.instruction().sources) {
    definition.sources.push_back(source.is_address ? address_storage(form.instruction().space()) : Storage::word);
  }
  if (form.opcode() == Opcode::pmevent) form.take(mask);
  if (form.opcode() == Opcode::createpolicy) {
    if (form.take(cvt)) definition.sources = {Storage::double_word};
    definition.run = create_policy;
    definition.results = {Storage::double_word};
  }
  return definition;
}

}  // namespace drywarp::isa
