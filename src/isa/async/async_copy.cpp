// cp.async, the bulk copies, st.async and red.async. The handlers here are what InFlight runs in the end.
#include "isa/async/in_flight.h"
#include "isa/async/mbarrier.h"
#include "isa/families.h"
#include "isa/lanewise.h"
#include "isa/memory/atomic.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Space;
using ptx::Storage;

constexpr size_t bulk_alignment = 16;

std::byte* resolve_source(const Operation& operation, const Warp& warp, unsigned lane, size_t index, Space space,
                          size_t size, size_t alignment) {
  return resolve(operation, warp, lane, {space, lane_address(operation, warp, index, space, lane)}, size, alignment);
}

// Sources: [shared], [global], Size, and with `Partial` how many bytes are read; zeros make up the rest.
template <size_t Size, bool Partial>
uint32_t bytes_read(const Operation& operation, const Warp& warp, unsigned lane) {
  return Partial ? std::min<uint32_t>(operation.source<uint32_t>(warp, 3)[lane], Size) : Size;
}

template <size_t Size>
void list_partial_sources(const Operation& operation, const Warp& warp, Mask active, StretchVisitor visit) {
  for_each_lane(active, [&](unsigned lane) {
    visit({lane, lane_address(operation, warp, 1, Space::global, lane), bytes_read<Size, true>(operation, warp, lane)});
  });
}

// Calls `visit(to, from, size, read)` for each lane, or once for a warp that copies one run.
template <size_t Size, bool Partial, class Visit>
void for_each_small_copy(const Operation& operation, const Warp& warp, Mask active, Visit visit) {
  const Grid& grid = warp.grid();
  const auto& targets = operation.source<uint32_t>(warp, 0);
  const auto& sources = operation.source<uint64_t>(warp, 1);
  // Copies, which the compiler need not load again after each store.
  const auto to_offset = uint32_t(operation.offset(0));
  const uint64_t from_offset = operation.offset(1), start = grid.window_start, size = grid.window_size;
  const uint64_t backing = grid.backing_offset;
  std::byte* const shared = warp.block->shared;
  const auto is_usual = [&](uint64_t to, uint64_t from) { return (to | from) % Size == 0 && from - start < size; };
  if (!Partial && active == all_lanes && steps_by(targets, Size) && steps_by(sources, Size)) {
    const uint64_t to = targets[0] + to_offset, from = sources[0] + from_offset;
    constexpr size_t run = Size * warp_size;
    if (is_usual(to, from) && is_usual(to, from + run - Size))
      return visit(shared + int32_t(to), reinterpret_cast<const std::byte*>(from + backing), run, run);
  }
  for_each_lane(active, [&](unsigned lane) {
    const uint64_t to = targets[lane] + to_offset;
    const uint64_t from = sources[lane] + from_offset;
    const size_t read = bytes_read<Size, Partial>(operation, warp, lane);
    if (read == Size && is_usual(to, from)) [[likely]]
      return visit(shared + int32_t(to), reinterpret_cast<const std::byte*>(from + backing), Size, Size);
    std::byte* target = resolve(operation, warp, lane, {Space::shared, to}, Size, Size);
    visit(target, read > 0 ? resolve(operation, warp, lane, {Space::global, from}, read, Size) : target, Size, read);
  });
}

// Much quicker than going by the description.
template <size_t Size, bool Partial>
void issue_small(const Operation& operation, Warp& warp, Mask active) {
  for_each_small_copy<Size, Partial>(operation, warp, active,
                                     [](std::byte* to, const std::byte* from, size_t size, size_t /*read*/) {
                                       for (size_t at = 0; at < size; at += 64) __builtin_prefetch(from + at);
                                       for (const size_t at : {size_t{0}, size - Size}) {
                                         touch(to + at);
                                         touch(from + at);
                                       }
                                     });
  warp.block->in_flight->issue(operation, warp, active);
}

template <size_t Size, bool Partial>
void copy_small(const Operation& operation, Warp& warp, Mask active) {
  for_each_small_copy<Size, Partial>(operation, warp, active,
                                     [](std::byte* to, const std::byte* from, size_t size, size_t read) {
                                       if (read != size) std::memset(to, 0, size);
                                       std::memcpy(to, from, read);
                                     });
}

template <Completion Kind>
void commit(const Operation& /*operation*/, Warp& warp, Mask active) {
  warp.block->in_flight->commit(warp, active, Kind);
}

// The options say whether it waits only for the reads.
template <Completion Kind>
void wait_for_groups(const Operation& operation, Warp& warp, Mask active) {
  const uint32_t kept = operation.source<uint32_t>(warp, 0)[first_lane(active)];
  warp.block->in_flight->wait(warp, active, Kind, kept, operation.options != 0);
}

void wait_for_all(const Operation& /*operation*/, Warp& warp, Mask active) {
  warp.block->in_flight->commit(warp, active, Completion::group);
  warp.block->in_flight->wait(warp, active, Completion::group, 0);
}

void arrive_after_copies(const Operation& operation, Warp& warp, Mask active) {
  const Space space = operation.instruction->space();
  warp.block->in_flight->complete_earlier_copies(warp, active);
  for_each_lane(active, [&](unsigned lane) { Mbarrier::find(operation, warp, lane, 0, space).arrive(1); });
}

// Without .noinc, the later arrival only cancels an increment of its own.
void increment_and_issue(const Operation& operation, Warp& warp, Mask active) {
  const Space space = operation.instruction->space();
  for_each_lane(active, [&](unsigned lane) { Mbarrier::find(operation, warp, lane, 0, space).add_pending(1); });
  warp.block->in_flight->issue(operation, warp, active);
}

// The options are the Reduction, or null for a plain copy.
void transfer(const Operation& operation, std::byte* to, const std::byte* from, size_t size, bool global) {
  const auto* reduction = reinterpret_cast<const Reduction*>(operation.options);
  if (reduction == nullptr) {
    std::memmove(to, from, size);
    return;
  }
  for (size_t at = 0; at < size; at += reduction->size) reduction->apply(to + at, from + at, global);
}

// Sources: [to], [from], size, then for a copy to shared memory [mbarrier], and with `Multicast` a mask of ranks.
// This lists the bytes at one of the addresses.
template <size_t Index, bool Multicast>
void list_bulk(const Operation& operation, const Warp& warp, Mask active, StretchVisitor visit) {
  const Space space = operation.instruction->spaces[Index == 1 ? 1 : 0];
  for_each_lane(active, [&](unsigned lane) {
    const uint32_t size = operation.source<uint32_t>(warp, 2)[lane];
    const SpaceAddress where{space, lane_address(operation, warp, Index, space, lane)};
    if (size % bulk_alignment != 0) raise({FaultKind::illegal_instruction, &operation, lane, where.address});
    if (size >> cluster_rank_shift != 0) raise({FaultKind::illegal_address, &operation, lane, where.address});
    for_each_lane(Multicast ? uint16_t(operation.source<uint32_t>(warp, 4)[lane]) : 1, [&](unsigned rank) {
      visit({lane, to_generic(Multicast ? in_block(where, rank) : where, warp.grid()),
             Index == 3 ? uint32_t{sizeof(Mbarrier)} : size});
    });
  });
}

template <bool Multicast>
void copy_bulk(const Operation& operation, Warp& warp, Mask active) {
  const auto& spaces = operation.instruction->spaces;
  const bool to_global = spaces[0] == Space::global;
  for_each_lane(active, [&](unsigned lane) {
    const uint32_t size = operation.source<uint32_t>(warp, 2)[lane];
    if (size == 0) return;
    const std::byte* from = warp.block->in_flight->staged();
    if (from == nullptr) from = resolve_source(operation, warp, lane, 1, spaces[1], size, bulk_alignment);
    list_bulk<0, Multicast>(operation, warp, lane_bit(lane), [&](Stretch to) {
      std::byte* target = resolve(operation, warp, lane, {Space::generic, to.address}, size, bulk_alignment, true);
      transfer(operation, target, from, size, to_global);
    });
    list_bulk<3, Multicast>(operation, warp, to_global ? 0 : lane_bit(lane), [&](Stretch barrier) {
      Mbarrier::find(operation, warp, lane, {Space::generic, barrier.address}).complete_bytes(size);
    });
  });
}

// Sources: [to], the values, [mbarrier].
template <class T>
void store_and_signal(const Operation& operation, Warp& warp, Mask active) {
  const Space space = operation.instruction->space();
  const size_t count = operation.instruction->sources.size() - 2;
  const size_t size = count * sizeof(T);
  for_each_lane(active, [&](unsigned lane) {
    Mbarrier& barrier = Mbarrier::find(operation, warp, lane, count + 1, space);
    std::byte* to = resolve_source(operation, warp, lane, 0, space, size, size);
    for (size_t index = 0; index < count; ++index) {
      const auto* value = reinterpret_cast<const std::byte*>(&operation.source<T>(warp, 1 + index)[lane]);
      transfer(operation, to + index * sizeof(T), value, sizeof(T), false);
    }
    barrier.complete_bytes(size);
  });
}

template <size_t Size, bool Partial>
Definition small_copy() {
  Access from{.address = 1,
              .space = Space::global,
              .data = Access::Data::copy,
              .reads = true,
              .size = Size,
              .element_size = Size};
  const Access to{
      .space = Space::shared, .data = Access::Data::copy, .writes = true, .size = Size, .element_size = Size};
  Definition definition{fastest<copy_small<Size, Partial>>(), {}, {Storage::word, Storage::double_word, Storage::word}};
  if (Partial) {
    definition.sources.push_back(Storage::word);
    from.footprint = list_partial_sources<Size>;
  }
  definition.description.accesses = {from, to};
  definition = issued_later(std::move(definition), Completion::group);
  definition.run = fastest<issue_small<Size, Partial>>();
  return definition;
}

Choice define_small(Form& form, bool has_policy) {
  const auto& sources = form.instruction().sources;
  form.ignore({Modifier::ca, Modifier::cg, Modifier::l2_64b, Modifier::l2_128b, Modifier::l2_256b});
  if (sources.size() < 3 || !sources[2].is_immediate()) return std::nullopt;
  const bool partial = sources.size() > size_t{3} + has_policy;
  switch (sources[2].value) {
    case 4: return partial ? small_copy<4, true>() : small_copy<4, false>();
    case 8: return partial ? small_copy<8, true>() : small_copy<8, false>();
    case 16: return partial ? small_copy<16, true>() : small_copy<16, false>();
    default: return std::nullopt;
  }
}

// Makes the write a reduction. False if there is none such.
bool reduce_by(Form& form, Definition& definition, Access& write) {
  definition.options = reinterpret_cast<uintptr_t>(take_reduction(form));
  write.update = Access::Update::combine;
  write.ordering.order = Order::relaxed;
  return definition.options != 0;
}

template <bool Multicast>
Choice define_bulk_copy(Form& form, Space to_space, Space from_space) {
  const bool to_global = to_space == Space::global;
  if (!form.take(to_global ? Modifier::bulk_group : Modifier::mbarrier_complete_tx_bytes)) return std::nullopt;
  const auto access = [](uint8_t address, Space space, Footprint footprint) {
    return Access{.address = address,
                  .space = space,
                  .data = Access::Data::copy,
                  .reads = address == 1,
                  .writes = address == 0,
                  .ordering = {.proxy = Proxy::async},
                  .size = bulk_alignment,
                  .element_size = bulk_alignment,
                  .footprint = footprint};
  };
  Definition definition{
      copy_bulk<Multicast>, {}, {address_storage(to_space), address_storage(from_space), Storage::word}};
  std::vector<Access>& accesses = definition.description.accesses;
  accesses = {access(1, from_space, list_bulk<1, false>), access(0, to_space, list_bulk<0, Multicast>)};
  if (form.take(Modifier::reduce) && !reduce_by(form, definition, accesses[1])) return std::nullopt;
  if (to_global) return issued_later(std::move(definition), Completion::bulk_group);
  definition.sources.insert(definition.sources.end(), Multicast ? 2 : 1, Storage::word);
  accesses.emplace_back(signal_of(3, to_space, completion_signal)).footprint = list_bulk<3, Multicast>;
  return issued_later(std::move(definition), Completion::mbarrier);
}

Choice define_bulk(Form& form) {
  if (form.take(Modifier::tensor)) return define_tensor_copy(form);
  if (form.take(Modifier::prefetch) && form.take(Modifier::l2))
    return Definition{.run = do_nothing, .sources = {Storage::double_word, Storage::word}, .description = {Unit::none}};
  const auto& spaces = form.instruction().spaces;
  if (spaces.size() != 2) return std::nullopt;
  const bool multicasts = spaces[0] != Space::global && form.take(Modifier::multicast_cluster);
  return (multicasts ? define_bulk_copy<true> : define_bulk_copy<false>)(form, spaces[0], spaces[1]);
}

template <Completion Kind>
Choice define_group_control(Form& form) {
  Definition definition{.run = commit<Kind>, .description = {.unit = Unit::none, .is_collective = true}};
  if (form.take(Modifier::wait_group)) {
    definition.run = wait_for_groups<Kind>;
    definition.sources = {Storage::word};
    definition.options = Kind == Completion::bulk_group && form.take(Modifier::read) ? 1 : 0;
  } else if (Kind == Completion::group && form.take(Modifier::wait_all)) {
    definition.run = wait_for_all;
  } else if (!form.take(Modifier::commit_group)) {
    return std::nullopt;
  }
  return definition;
}

Definition define_arrival(Form& form) {
  const Space space = form.instruction().space();
  Definition definition =
      issued_later({.run = arrive_after_copies,
                    .sources = {address_storage(space)},
                    .description = {.accesses = {signal_of(0, space, {Order::release, Scope::block})}}},
                   Completion::mbarrier);
  if (!form.take(Modifier::noinc)) definition.run = increment_and_issue;
  return definition;
}

}  // namespace

Choice define_async_copy(Form& form) {
  if (!form.take(Modifier::async_)) return std::nullopt;
  const bool bulk = form.take(Modifier::bulk);
  if (Choice control =
          (bulk ? define_group_control<Completion::bulk_group> : define_group_control<Completion::group>)(form))
    return control;
  if (form.take(Modifier::mbarrier) && form.take(Modifier::arrive)) return define_arrival(form);
  const bool has_policy = form.take(Modifier::l2_cache_hint);
  Choice definition = bulk ? define_bulk(form) : define_small(form, has_policy);
  if (definition && has_policy) definition->sources.push_back(Storage::double_word);
  return definition;
}

Choice define_async_store(Form& form) {
  const unsigned size = ptx::size_of(form.type()), count = take_vector_size(form);
  if (!form.take(Modifier::async_) || !form.take(Modifier::mbarrier_complete_tx_bytes) || (size != 4 && size != 8)) {
    return std::nullopt;
  }
  const Space space = form.instruction().space();
  Definition definition{
      size == 4 ? store_and_signal<uint32_t> : store_and_signal<uint64_t>, {}, {address_storage(space)}};
  definition.sources.insert(definition.sources.end(), count, ptx::storage_of(form.type()));
  definition.sources.push_back(address_storage(space));
  Access write{.space = space,
               .writes = true,
               .ordering = take_ordering(form),
               .size = count * size,
               .element_size = count * size};
  if (form.opcode() == ptx::Opcode::red && !reduce_by(form, definition, write)) return std::nullopt;
  definition.description.accesses = {write, signal_of(uint8_t(count + 1), space, completion_signal)};
  return issued_later(std::move(definition), Completion::mbarrier);
}

}  // namespace drywarp::isa
