// cp.async, and the groups that it and the bulk copies are waited for in. The handlers here are what InFlight runs in
// the end.
#include "isa/async/in_flight.h"
#include "isa/async/mbarrier.h"
#include "isa/families.h"
#include "isa/lanewise.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Space;
using ptx::Storage;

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
  if (active == all_lanes) {
    uint64_t any_bits = 0, outside = 0;  // the second in its sign
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      const uint64_t from = sources[lane] + from_offset;
      any_bits |=
          (targets[lane] + to_offset) | from | (bytes_read<Size, Partial>(operation, warp, lane) != Size ? 1 : 0);
      outside |= (from - start) | (size - Size - (from - start));
    }
    if (any_bits % Size == 0 && int64_t(outside) >= 0) {
#pragma GCC unroll 4
      for (unsigned lane = 0; lane < warp_size; ++lane)
        visit(shared + int32_t(targets[lane] + to_offset),
              reinterpret_cast<const std::byte*>(sources[lane] + from_offset + backing), Size, Size);
      return;
    }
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

// Much quicker than going by the description. Touching a source would wait for it, so only each new page is touched.
template <size_t Size, bool Partial>
void issue_small(const Operation& operation, Warp& warp, Mask active) {
  PageToucher sources;
  for_each_small_copy<Size, Partial>(operation, warp, active,
                                     [&](std::byte* to, const std::byte* from, size_t size, size_t /*read*/) {
                                       touch(to + size - Size);
                                       if (size != Size) touch(to);
                                       sources.reach(from, size);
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
  definition.description.groups = {Kind, definition.sources.empty(), !form.instruction().has(Modifier::commit_group),
                                   definition.options != 0};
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
  Choice definition = !bulk                         ? define_small(form, has_policy)
                      : form.take(Modifier::tensor) ? define_tensor_copy(form)
                                                    : define_bulk_copy(form);
  if (definition && has_policy) {
    std::vector<Storage>& sources = definition->sources;
    sources.insert(sources.end() - form.instruction().has(Modifier::cp_mask), Storage::double_word);
  }
  return definition;
}

}  // namespace drywarp::isa
