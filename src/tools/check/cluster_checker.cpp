#include "check/cluster_checker.h"

#include <fmt/core.h>

#include "isa/memory/address.h"
#include "machine/execution/failures.h"

namespace drywarp::check {
namespace {

// The commonest loads and stores, without the tests that their group has passed already.
template <bool IsStore, class Word>
void move_words(const Access& access, const Group& group, Word* __restrict values) {
  std::byte* const memory = group.memory;
  const uint64_t base = group.base;
  const auto word_of = [&](unsigned lane) {
    return reinterpret_cast<uint32_t*>(memory + (access.addresses[lane] - base));
  };
  const auto move = [&](unsigned lane) {
    if constexpr (IsStore) {
      __atomic_store_n(word_of(lane), values[lane], __ATOMIC_RELAXED);
    } else {
      values[lane] = __atomic_load_n(word_of(lane), __ATOMIC_RELAXED);
    }
  };
  if (group.is_run) {
    uint32_t* const words = word_of(0);
    for (unsigned lane = 0; lane < isa::warp_size; ++lane) {
      if constexpr (IsStore) {
        words[lane] = values[lane];
      } else {
        values[lane] = words[lane];
      }
    }
  } else if (group.lanes == isa::all_lanes) {
#pragma GCC unroll 32
    for (unsigned lane = 0; lane < isa::warp_size; ++lane) move(lane);
  } else {
    isa::for_each_lane(group.lanes, move);
  }
  std::atomic_signal_fence(std::memory_order_acquire);
}

}  // namespace

ClusterChecker::ClusterChecker(Process& process, std::shared_ptr<Activity> activity, const machine::Grid& grid,
                               Listener listener)
    : context(process, std::move(activity), std::move(listener)),
      bounds(context, grid),
      ordering(context),
      operations(context, ordering),
      obligations(context),
      races(context, ordering, operations),
      proxies(context, ordering),
      remote_accesses(context, ordering),
      local(context),
      unwritten(context, local),
      convergence(context),
      footprints(*this),
      finds_races_(process.options.wants(Kind::race)) {}

void ClusterChecker::started(const machine::Cluster& cluster) {
  const isa::Dim3 size = context.activity->grid;
  for (size_t rank = 0; rank < context.block_ranks.size(); ++rank) {
    const isa::Dim3 index = cluster.blocks()[rank]->state().index;
    context.block_ranks[rank] = (uint64_t{index.z} * size.y + index.y) * size.x + index.x;
  }
  bounds.start_cluster();
  ordering.start_cluster();
  local.start_cluster();
  convergence.start_cluster(cluster);
  operations.start_cluster();
  obligations.start_cluster();
  races.start_cluster();
  proxies.start_cluster();
}

void ClusterChecker::end(bool is_complete) {
  races.conflicts.end_cluster();
  remote_accesses.end_cluster(is_complete);
  if (is_complete) obligations.blocks_exit();
}

void ClusterChecker::barrier_passed(const isa::Block& block, uint32_t barrier, uint32_t waiters, bool is_whole) {
  if (barrier >= ptx::warpgroup_barriers) return;  // the machine's own, which promises a program nothing
  ordering.barrier_passed(block, barrier, waiters, is_whole);
  if (barrier == 0) convergence.barrier_passed(block);
}

void ClusterChecker::run_subject(const machine::Probe& probe, const isa::Operation& operation, isa::Warp& warp,
                                 isa::Mask active) {
  subject_of(probe, operation).run(subject_, warp, active);
}

void ClusterChecker::prepare_strong_access(const Access& access, const Group& group) {
  if (!strong_access_) strong_access_ = std::unique_lock(group.region->strong_access);
  if (!access.writes || group.region->type < RegionInfo::Type::managed ||
      group.region->type > RegionInfo::Type::registered)
    return;
  // The host polls unseen. An ordinary atomic, such as one on a managed counter, is not meant for it.
  const Site& site = context.sites[access.site];
  const bool is_signal =
      !site.is_atomic() || site.exchanges || site.scope == Scope::system || context.sites.has().system_fence;
  if (is_signal && !context.activity->signals_host.exchange(true))
    context.process.timeline.host_learns(*context.activity);
}

void ClusterChecker::prepare(const Access& access, const Group& group) {
  if (access.writes) {
    convergence.note_store(*access.warp, group.lanes, access.site);
    races.conflicts.idle_reads.note_store(*access.warp, group.lanes, access.site);
  }
  if (access.strength != Strength::plain && !group.region->is_shared()) prepare_strong_access(access, group);
}

// Most accesses lie in one region, and neither bring nor meet a taint.
void ClusterChecker::transfer(const machine::Probe& probe, const isa::Operation& operation, isa::Warp& warp,
                              isa::Mask active, const Access& access, TaintOperands operands) {
  has_left_frame_ = false;
  const auto is_tainted = [&] {
    isa::Mask lanes = 0;
    for (size_t index = operands.address; index <= size_t{operands.address} + operands.values; ++index) {
      const Taints& taints = operation.source<Taint>(warp, index);
      if (operation.sources[index].register_mask != 0)
        lanes |= lanes_where([&](unsigned lane) { return taints[lane] != 0; });
    }
    return (lanes & active) != 0;
  };
  Group* const group = is_tainted() ? nullptr : bounds.locate_as_before(access, active);
  if (group == nullptr ||
      (access.reads ? !unwritten.is_written(access, *group) || Unwritten::may_load_foreign_pointer(access, *group)
                    : access.size < 4))
    return transfer_with_care(probe, operation, warp, active, access, operands, group);

  prepare(access, *group);
  // Outside the grid's window, a store may be forbidden where a load is not.
  const bool moves_words =
      access.size == 4 && access.element_size == 4 && access.strength == Strength::plain &&
      access.reads != access.writes &&
      (group->region->is_shared() || group->base - warp.grid().window_start < warp.grid().window_size);
  if (access.reads && moves_words) {
    move_words<false>(access, *group, operation.result<uint32_t>(warp, 0).data());
  } else if (access.reads) {
    run_subject(probe, operation, warp, active);
  }
  check_order(access, *group);
  if (!access.reads) {
    unwritten.store(access, *group, {});
    if (moves_words) {
      move_words<true>(access, *group, operation.source<uint32_t>(warp, 1).data());
    } else {
      run_subject(probe, operation, warp, active);
    }
  }
  if (strong_access_) strong_access_ = {};
  for (size_t index = 0; index < operands.results; ++index) {
    Taints& taints = operation.result<Taint>(warp, operands.first_result + index);
    if (active == isa::all_lanes) {
      taints.fill(0);
    } else {
      set_lanes(taints, {}, active);
    }
  }
}

// `only` is the access's one group, if that is known.
void ClusterChecker::transfer_with_care(const machine::Probe& probe, const isa::Operation& operation, isa::Warp& warp,
                                        isa::Mask active, const Access& access, TaintOperands operands, Group* only) {
  // A result may share its register with any source, so all taints are read first and written last.
  const Taints& address_taints = operation.source<Taint>(warp, operands.address);
  if (operation.sources[operands.address].register_mask != 0) {
    isa::for_each_lane(active & tainted_lanes(address_taints), [&](unsigned lane) {
      unwritten.report(warp, lane, access.site, address_taints[lane], Use::address);
    });
  }
  std::array<Taints, 8> stored, loaded;
  const size_t elements = access.elements();
  for (size_t index = 0; index < operands.values; ++index)
    stored[index] = operation.source<Taint>(warp, operands.address + 1 + index);
  for (size_t index = 1; index < operands.values && access.reads; ++index)
    std::ranges::transform(stored[0], stored[index], stored[0].begin(),
                           [](Taint a, Taint b) { return std::max(a, b); });
  if (access.reads) std::memset(loaded.data(), 0, elements * sizeof(Taints));

  const std::span<Group> groups = only != nullptr ? std::span(only, 1) : bounds.locate(access, active);
  for (Group& group : groups) {
    if (group.region == nullptr) {
      const isa::Mask valid = local.check_bounds(access, group.lanes);
      has_left_frame_ = valid != std::exchange(group.lanes, valid);
    } else {
      prepare(access, group);
    }
  }

  // Whoever sees a value must find its records.
  if (access.reads) run_subject(probe, operation, warp, active);
  for (const Group& group : groups) {
    if (group.region != nullptr) check_order(access, group);
    if (!access.writes) {
      unwritten.load(access, group, std::span(loaded).first(elements));
      if (Unwritten::may_load_foreign_pointer(access, group))
        unwritten.find_foreign_pointers(access, group, std::span(loaded).first(elements));
    } else if (access.reads) {
      unwritten.update(access, group, stored[0], std::span(loaded).first(elements));
    } else {
      unwritten.store(access, group, std::span(stored).first(elements));
    }
  }
  if (!access.reads) run_subject(probe, operation, warp, active);
  if (strong_access_) strong_access_ = {};

  vectorized([&] {
    for (size_t index = 0; index < operands.results; ++index)
      set_lanes(operation.result<Taint>(warp, operands.first_result + index), loaded[index], active);
  });
}

void ClusterChecker::use_images(const isa::Warp& warp, isa::Mask active, SiteId site,
                                const isa::Lanes<uint64_t>& handles) {
  while (active != 0) {
    const unsigned lane = isa::first_lane(active);
    if (images_.insert(handles[lane]).second)
      context.process.images.used(handles[lane], context.activity, context.who(warp, lane, site), context.reporter);
    active &= ~lanes_where([&](unsigned other) { return handles[other] == handles[lane]; });
  }
}

void ClusterChecker::local_copied(const isa::Warp& warp, isa::Mask lanes, uint32_t from, uint32_t to, uint32_t size) {
  unwritten.copy_local(warp, lanes, from, to, size);
}

void ClusterChecker::external_access(const isa::Warp& warp, unsigned lane, uint64_t address, size_t size, bool writes) {
  // Larger reads are of structs and strings, of which the function need not use all.
  if (size == 0 || (!writes && size > sizeof(uint64_t))) return;
  Access access{.warp = &warp, .site = call_site, .reads = !writes, .writes = writes, .size = uint32_t(size)};
  access.addresses.fill(address);
  const Group group = bounds.find(access, lane);
  if (group.lanes == 0 || (group.region == nullptr && !local.is_valid(warp, lane, address - group.base, access.size)))
    return;
  if (writes) return unwritten.store_words(access, group, lane);
  if (const Taint taint = unwritten.read(access, group, lane, address - group.base, 1); taint != 0)
    unwritten.report(warp, lane, access.site, taint, Use::argument);
}

void ClusterChecker::deadlocked(const machine::Cluster& /*cluster*/) {
  end(false);
  convergence.report_deadlock(operations.explain_deadlock());
  context.activity->failure_is_reported = context.process.options.wants(Kind::sync);
}

// For faults that no probe has foreseen. Nothing for a trap or a failed assertion, which the program has asked for.
std::optional<Finding> ClusterChecker::explain(const machine::Cluster& cluster, const isa::Fault& fault) const {
  const machine::Warp& warp = cluster.running_block().running_warp();
  const std::vector<machine::Step>& steps = warp.routine().steps();
  const isa::Operation& operation =
      fault.operation != nullptr ? *fault.operation
                                 : steps[std::min<size_t>(warp.context().latest_access, steps.size() - 1)].operation;
  const ptx::Instruction& instruction = *operation.instruction;
  std::string_view callee;
  if (instruction.opcode == ptx::Opcode::call && instruction.sources[0].kind == ptx::Operand::Kind::function)
    callee = warp.routine().kernel().program().module().functions[instruction.sources[0].index].name;

  Kind kind = Kind::out_of_bounds;
  Finding finding;
  switch (fault.kind) {
    case isa::FaultKind::illegal_address:
      kind = callee == "free" ? Kind::api_error : kind;
      finding = callee == "free"
                    ? context.finding("free of a pointer that malloc has not returned, or that is freed already,",
                                      "free each block once")
                : callee.empty()
                    ? context.finding("illegal address", "")
                    : context.finding(
                          fmt::format("illegal address passed to `{}`", callee == "vprintf" ? "printf" : callee), "");
      break;
    case isa::FaultKind::misaligned_address:
      kind = Kind::misaligned;
      finding = context.finding("misaligned address", fault.reason != nullptr ? fault.reason : "");
      break;
    case isa::FaultKind::invalid_address_space:
      finding = context.finding("an address in a kind of memory that the instruction cannot use",
                                "atomics work on global and shared memory, and not on a thread's own variables");
      break;
    case isa::FaultKind::invalid_function_pointer:
      finding = context.finding(
          "call through an invalid function pointer",
          "take a device function's address on the device, and construct objects with virtual functions there");
      break;
    case isa::FaultKind::stack_overflow:
    case isa::FaultKind::checked_stack_overflow:
      finding = context.finding("stack overflow", machine::advice_on_stack(warp.grid().launch()));
      break;
    default: return std::nullopt;
  }
  finding.kind = kind;
  finding.places = {place_of(warp.routine(), instruction,
                             "by " + context.activity->thread_name(context.who(warp.context().warp, fault.lane, 0)))};
  return finding;
}

void ClusterChecker::faulted(const machine::Cluster& cluster, const isa::Fault& fault) {
  strong_access_ = {};
  end(false);
  const std::optional<Finding> finding = explain(cluster, fault);
  if (!finding) return;
  // A fault that nobody asked to hear of as a finding is still told as under `run`.
  if (context.process.options.wants(finding->kind)) context.activity->failure_is_reported = true;
  const bool is_of_access =
      fault.kind == isa::FaultKind::illegal_address || fault.kind == isa::FaultKind::misaligned_address;
  if (is_of_access && (bounds.has_just_reported() || has_left_frame_)) return;
  context.reporter.report({finding->kind, context.sites.key(0), UINT64_MAX}, [&] { return *finding; });
}

}  // namespace drywarp::check
