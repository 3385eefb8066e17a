// cp.async, the bulk copies, st.async and red.async. Each completes at once, so there is never a group to wait for.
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
void copy_small(const Operation& operation, Warp& warp, Mask active) {
  const Grid& grid = warp.grid();
  const auto& targets = operation.source<uint32_t>(warp, 0);
  const auto& sources = operation.source<uint64_t>(warp, 1);
  // Copies, which the compiler need not load again after each store.
  const auto to_offset = uint32_t(operation.offset(0));
  const uint64_t from_offset = operation.offset(1), start = grid.window_start, size = grid.window_size;
  const uint64_t backing = grid.backing_offset;
  std::byte* const shared = warp.block->shared;
  for_each_lane(active, [&](unsigned lane) {
    const uint64_t to = targets[lane] + to_offset;
    const uint64_t from = sources[lane] + from_offset;
    const size_t read = Partial ? std::min<size_t>(operation.source<uint32_t>(warp, 3)[lane], Size) : Size;
    if (read == Size && (to | from) % Size == 0 && from - start < size) {
      std::memcpy(shared + int32_t(to), reinterpret_cast<const void*>(from + backing), Size);
      return;
    }
    std::byte* target = resolve(operation, warp, lane, {Space::shared, to}, Size, Size);
    std::memset(target, 0, Size);
    if (read > 0) std::memcpy(target, resolve(operation, warp, lane, {Space::global, from}, read, Size), read);
  });
}

void arrive_after_copies(const Operation& operation, Warp& warp, Mask active) {
  const Space space = operation.instruction->space();
  for_each_lane(active, [&](unsigned lane) { Mbarrier::find(operation, warp, lane, 0, space).arrive(1); });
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

// The same place in the shared memory of another block of the cluster.
SpaceAddress in_block(SpaceAddress where, unsigned rank) {
  return {Space::shared_cluster,
          where.address % (uint64_t{1} << cluster_rank_shift) | uint64_t{rank + 1} << cluster_rank_shift};
}

// Sources: [to], [from], size, then for a copy to shared memory [mbarrier], and with `Multicast` a mask of ranks.
template <bool Multicast>
void copy_bulk(const Operation& operation, Warp& warp, Mask active) {
  const auto& spaces = operation.instruction->spaces;
  const bool to_global = spaces[0] == Space::global;
  for_each_lane(active, [&](unsigned lane) {
    const uint32_t size = operation.source<uint32_t>(warp, 2)[lane];
    const SpaceAddress to{spaces[0], lane_address(operation, warp, 0, spaces[0], lane)};
    if (size % bulk_alignment != 0) raise({FaultKind::illegal_instruction, &operation, lane, to.address});
    if (size >> cluster_rank_shift != 0) raise({FaultKind::illegal_address, &operation, lane, to.address});
    if (size == 0) return;
    const std::byte* from = resolve_source(operation, warp, lane, 1, spaces[1], size, bulk_alignment);
    const auto send = [&](SpaceAddress target) {
      transfer(operation, resolve(operation, warp, lane, target, size, bulk_alignment, true), from, size, to_global);
    };
    if (to_global) return send(to);
    const SpaceAddress barrier{spaces[0], lane_address(operation, warp, 3, spaces[0], lane)};
    for_each_lane(Multicast ? uint16_t(operation.source<uint32_t>(warp, 4)[lane]) : 1, [&](unsigned rank) {
      send(Multicast ? in_block(to, rank) : to);
      Mbarrier::find(operation, warp, lane, Multicast ? in_block(barrier, rank) : barrier).complete_bytes(size);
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

template <size_t Size>
Handler small_copier(bool partial) {
  return partial ? copy_small<Size, true> : copy_small<Size, false>;
}

Choice define_small(Form& form, bool has_policy) {
  const auto& sources = form.instruction().sources;
  form.ignore({Modifier::ca, Modifier::cg, Modifier::l2_64b, Modifier::l2_128b, Modifier::l2_256b});
  if (sources.size() < 3 || !sources[2].is_immediate()) return std::nullopt;
  const bool partial = sources.size() > size_t{3} + has_policy;
  Definition definition{.sources = {Storage::word, Storage::double_word, Storage::word}};
  if (partial) definition.sources.push_back(Storage::word);
  switch (sources[2].value) {
    case 4: definition.run = small_copier<4>(partial); break;
    case 8: definition.run = small_copier<8>(partial); break;
    case 16: definition.run = small_copier<16>(partial); break;
    default: return std::nullopt;
  }
  return definition;
}

Choice define_bulk(Form& form) {
  if (form.take(Modifier::prefetch) && form.take(Modifier::l2)) {
    return Definition{do_nothing, {}, {Storage::double_word, Storage::word}};
  }
  const auto& spaces = form.instruction().spaces;
  if (spaces.size() != 2) return std::nullopt;
  const bool to_global = spaces[0] == Space::global;
  if (!form.take(to_global ? Modifier::bulk_group : Modifier::mbarrier_complete_tx_bytes)) return std::nullopt;
  Definition definition{copy_bulk<false>, {}, {address_storage(spaces[0]), address_storage(spaces[1]), Storage::word}};
  if (!to_global) definition.sources.push_back(Storage::word);
  if (!to_global && form.take(Modifier::multicast_cluster)) {
    definition.run = copy_bulk<true>;
    definition.sources.push_back(Storage::word);
  }
  if (form.take(Modifier::reduce)) {
    definition.options = reinterpret_cast<uintptr_t>(take_reduction(form));
    if (definition.options == 0) return std::nullopt;
  }
  return definition;
}

}  // namespace

Choice define_async_copy(Form& form) {
  if (!form.take(Modifier::async_)) return std::nullopt;
  const bool bulk = form.take(Modifier::bulk);
  if (form.take_one_of({Modifier::commit_group, Modifier::wait_all})) return Definition{do_nothing};
  if (form.take(Modifier::wait_group)) {
    form.take(Modifier::read);
    return Definition{do_nothing, {}, {Storage::word}};
  }
  // Without .noinc, the arrival only cancels an increment of its own.
  if (form.take(Modifier::mbarrier) && form.take(Modifier::arrive)) {
    const Handler run = form.take(Modifier::noinc) ? arrive_after_copies : do_nothing;
    return Definition{run, {}, {address_storage(form.instruction().space())}};
  }
  const bool has_policy = form.take(Modifier::l2_cache_hint);
  Choice definition = bulk ? define_bulk(form) : define_small(form, has_policy);
  if (definition && has_policy) definition->sources.push_back(Storage::double_word);
  return definition;
}

Choice define_async_store(Form& form) {
  const unsigned size = ptx::size_of(form.type());
  if (!form.take(Modifier::async_) || !form.take(Modifier::mbarrier_complete_tx_bytes) || (size != 4 && size != 8)) {
    return std::nullopt;
  }
  ignore_memory_order(form);
  const Storage address = address_storage(form.instruction().space());
  Definition definition{size == 4 ? store_and_signal<uint32_t> : store_and_signal<uint64_t>, {}, {address}};
  definition.sources.insert(definition.sources.end(), take_vector_size(form), ptx::storage_of(form.type()));
  definition.sources.push_back(address);
  if (form.opcode() == ptx::Opcode::red) {
    definition.options = reinterpret_cast<uintptr_t>(take_reduction(form));
    if (definition.options == 0) return std::nullopt;
  }
  return definition;
}

}  // namespace drywarp::isa
