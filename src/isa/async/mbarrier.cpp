// The mbarrier instructions. None of them waits: try_wait only tests, and the machine yields in the loop around it.
#include "isa/async/mbarrier.h"

#include "isa/async/in_flight.h"
#include "isa/families.h"
#include "isa/lanewise.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Space;
using ptx::Storage;

struct Options {
  Space space = Space::generic;
  bool has_count = false;
  bool expects_bytes = false;  // which the count then gives
  bool drops = false;
  bool by_parity = false;
};

// Calls `visit(barrier, lane)`.
template <class Visit>
void for_each_barrier(const Operation& operation, const Warp& warp, Mask active, Visit visit) {
  const Space space = options_of<Options>(operation).space;
  for_each_lane(active, [&](unsigned lane) { visit(Mbarrier::find(operation, warp, lane, 0, space), lane); });
}

void initialize(const Operation& operation, Warp& warp, Mask active) {
  const auto& counts = operation.source<uint32_t>(warp, 1);
  for_each_barrier(operation, warp, active,
                   [&](Mbarrier& barrier, unsigned lane) { barrier = Mbarrier(counts[lane]); });
}

template <void (Mbarrier::*Change)(uint32_t)>
void count_bytes(const Operation& operation, Warp& warp, Mask active) {
  const auto& bytes = operation.source<uint32_t>(warp, 1);
  for_each_barrier(operation, warp, active, [&](Mbarrier& barrier, unsigned lane) { (barrier.*Change)(bytes[lane]); });
}

// The token is the barrier as it was before.
void arrive(const Operation& operation, Warp& warp, Mask active) {
  const auto options = options_of<Options>(operation);
  for_each_barrier(operation, warp, active, [&](Mbarrier& barrier, unsigned lane) {
    if (barrier.pending() == 0) warp.block->in_flight->advance(barrier);  // only bytes keep it from the next phase
    uint32_t count = options.has_count ? operation.source<uint32_t>(warp, 1)[lane] : 1;
    operation.result<uint64_t>(warp, 0)[lane] = std::bit_cast<uint64_t>(barrier);
    if (options.expects_bytes) barrier.expect_bytes(std::exchange(count, 1));
    if (options.drops) barrier.drop(count);
    barrier.arrive(count);
  });
}

void test(const Operation& operation, Warp& warp, Mask active) {
  const bool by_parity = options_of<Options>(operation).by_parity;
  Mask complete = 0;
  for_each_barrier(operation, warp, active, [&](const Mbarrier& barrier, unsigned lane) {
    const bool awaited = by_parity ? operation.source<uint32_t>(warp, 1)[lane] % 2 != 0
                                   : std::bit_cast<Mbarrier>(operation.source<uint64_t>(warp, 1)[lane]).phase();
    if (barrier.phase() == awaited) warp.block->in_flight->advance(barrier);
    if (barrier.phase() != awaited) complete |= lane_bit(lane);
  });
  operation.set_predicate(warp, 0, active, complete);
}

uint32_t pending_count(uint64_t token) { return std::bit_cast<Mbarrier>(token).pending(); }

}  // namespace

Mbarrier& Mbarrier::find(const Operation& operation, const Warp& warp, unsigned lane, SpaceAddress where) {
  if (where.space == Space::generic) where = classify(where.address);
  if (where.space != Space::shared && where.space != Space::shared_cluster) {
    raise({FaultKind::invalid_address_space, &operation, lane, where.address});
  }
  return *reinterpret_cast<Mbarrier*>(resolve(operation, warp, lane, where, sizeof(Mbarrier), sizeof(Mbarrier)));
}

Mbarrier& Mbarrier::find(const Operation& operation, const Warp& warp, unsigned lane, size_t index, Space space) {
  return find(operation, warp, lane, {space, lane_address(operation, warp, index, space, lane)});
}

Choice define_mbarrier(Form& form) {
  if (form.take(Modifier::pending_count)) {
    Definition definition = lanewise<pending_count>();
    definition.description = {.unit = Unit::arithmetic, .flow = Flow::own_lane};
    return definition;
  }
  const ptx::Instruction& instruction = form.instruction();
  const bool tests = instruction.has(Modifier::test_wait) || instruction.has(Modifier::try_wait);
  const bool is_weak = instruction.has(Modifier::init) || instruction.has(Modifier::inval);
  const Ordering ordering = take_ordering(form, {is_weak ? Order::weak
                                                 : tests ? Order::acquire
                                                         : Order::release,
                                                 Scope::block});
  const size_t sources = form.instruction().sources.size();
  Options options{.space = form.instruction().space()};
  Definition definition{.sources = {address_storage(options.space)},
                        .description = {.unit = Unit::memory,
                                        .is_collective = true,
                                        .polls = tests,
                                        .repeat = tests ? Repeat::nothing : Repeat::matters,
                                        .accesses = {signal_of(0, options.space, ordering, !tests)}}};
  if (const auto name = form.take_one_of({Modifier::arrive, Modifier::arrive_drop})) {
    form.take(Modifier::no_complete);
    options = {options.space, sources > 1, form.take(Modifier::expect_tx), name == Modifier::arrive_drop};
    definition.run = arrive;
    definition.results = {Storage::double_word};
  } else if (form.take_one_of({Modifier::test_wait, Modifier::try_wait})) {
    options.by_parity = form.take(Modifier::parity);
    definition.run = test;
    definition.results = {Storage::predicate};
    definition.sources.push_back(options.by_parity ? Storage::word : Storage::double_word);
  } else if (form.take(Modifier::inval)) {
    definition.run = do_nothing;
  } else {
    const auto change = form.take_one_of({Modifier::init, Modifier::expect_tx, Modifier::complete_tx});
    if (!change) return std::nullopt;
    definition.run = change == Modifier::init        ? initialize
                     : change == Modifier::expect_tx ? count_bytes<&Mbarrier::expect_bytes>
                                                     : count_bytes<&Mbarrier::complete_bytes>;
    definition.sources.push_back(Storage::word);
  }
  if (sources > definition.sources.size()) definition.sources.push_back(Storage::word);  // a count, or a time limit
  definition.options = pack_options(options);
  return definition;
}

}  // namespace drywarp::isa
