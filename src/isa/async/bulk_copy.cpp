// cp.async.bulk, cp.reduce.async.bulk, st.async and red.async. The handlers are what InFlight runs in the end.
#include "isa/async/in_flight.h"
#include "isa/async/mbarrier.h"
#include "isa/families.h"
#include "isa/memory/atomic.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Space;
using ptx::Storage;

constexpr uint32_t bulk_alignment = 16;

// The sources are [to], [from] and the size. For a copy to shared memory, how many bytes to ignore at either end,
// [mbarrier] and a mask of ranks follow. For a copy from it, a mask of each 16 bytes is the last.
struct BulkCopy {
  const Reduction* reduction = nullptr;
  bool multicasts = false;
  bool ignores_ends = false;
  bool masks_bytes = false;

  uint8_t barrier_source() const { return ignores_ends ? 5 : 3; }
};

void transfer(const Reduction* reduction, std::byte* to, const std::byte* from, size_t size, bool global) {
  if (reduction == nullptr) {
    std::memmove(to, from, size);
    return;
  }
  for (size_t at = 0; at < size; at += reduction->size) reduction->apply(to + at, from + at, global);
}

// One lane's operands. Making one faults where a card would refuse them.
class LaneBulk {
 public:
  LaneBulk(const Operation& operation, const Warp& warp, unsigned lane)
      : form(details_of<BulkCopy>(operation)), operation_(operation), warp_(warp), lane_(lane) {
    if (size() % bulk_alignment != 0)
      raise_illegal(operation, lane, "a bulk copy's size must be a multiple of 16 bytes");
    for (const size_t source : {0, 1}) {
      if (place(source).address % bulk_alignment != 0)
        raise({FaultKind::misaligned_address, &operation, lane, place(source).address});
    }
    if (size() >> cluster_rank_shift != 0) raise({FaultKind::illegal_address, &operation, lane, place(0).address});
  }

  uint32_t size() const { return word(2); }
  uint32_t first() const { return form.ignores_ends ? std::min(word(3), size()) : 0; }
  uint32_t end() const { return form.ignores_ends ? size() - std::min(word(4), size() - first()) : size(); }
  Stretch read() const { return {lane_, to_generic(place(1), warp_.grid()) + first(), end() - first()}; }

  // Calls `visit` with the generic address in that source, for each block that gets the copy.
  template <class Visit>
  void for_each_block(size_t source, Visit visit) const {
    for_each_lane(form.multicasts ? uint16_t(word(form.barrier_source() + 1)) : 1, [&](unsigned rank) {
      visit(to_generic(form.multicasts ? in_block(place(source), rank) : place(source), warp_.grid()));
    });
  }

  // Calls `visit(first, size)` for what is written.
  template <class Visit>
  void for_each_piece(Visit visit) const {
    if (!form.masks_bytes) return visit(first(), end() - first());
    const uint32_t mask = uint16_t(word(operation_.definition->sources.size() - 1));
    for (uint32_t chunk = 0; chunk < size(); chunk += bulk_alignment)
      for_each_lane(mask & ~(mask << 1),
                    [&](unsigned byte) { visit(chunk + byte, uint32_t(std::countr_one(mask >> byte))); });
  }

  const BulkCopy& form;

 private:
  uint32_t word(size_t source) const { return operation_.source<uint32_t>(warp_, source)[lane_]; }
  SpaceAddress place(size_t source) const {
    const Space space = operation_.instruction->spaces[source == 1 ? 1 : 0];
    return {space, lane_address(operation_, warp_, source, space, lane_)};
  }

  const Operation& operation_;
  const Warp& warp_;
  unsigned lane_;
};

void list_bulk_reads(const Operation& operation, const Warp& warp, Mask active, StretchVisitor visit) {
  for_each_lane(active, [&](unsigned lane) { visit(LaneBulk(operation, warp, lane).read()); });
}

void list_bulk_writes(const Operation& operation, const Warp& warp, Mask active, StretchVisitor visit) {
  for_each_lane(active, [&](unsigned lane) {
    const LaneBulk copy(operation, warp, lane);
    copy.for_each_block(0, [&](uint64_t to) {
      copy.for_each_piece([&](uint32_t first, uint32_t size) { visit({lane, to + first, size}); });
    });
  });
}

void list_bulk_signals(const Operation& operation, const Warp& warp, Mask active, StretchVisitor visit) {
  for_each_lane(active, [&](unsigned lane) {
    const LaneBulk copy(operation, warp, lane);
    copy.for_each_block(copy.form.barrier_source(),
                        [&](uint64_t barrier) { visit({lane, barrier, sizeof(Mbarrier)}); });
  });
}

void copy_bulk(const Operation& operation, Warp& warp, Mask active) {
  const bool to_global = operation.instruction->space() == Space::global;
  for_each_lane(active, [&](unsigned lane) {
    const LaneBulk copy(operation, warp, lane);
    const auto find = [&](uint64_t address, size_t size, bool writes) {
      return resolve(operation, warp, lane, {Space::generic, address}, size, 1, writes);
    };
    if (const Stretch read = copy.read(); read.size != 0) {
      const std::byte* from = warp.block->in_flight->staged();
      if (from == nullptr) from = find(read.address, read.size, false);
      copy.for_each_block(0, [&](uint64_t to) {
        copy.for_each_piece([&](uint32_t first, uint32_t size) {
          transfer(copy.form.reduction, find(to + first, size, true), from + (first - copy.first()), size, to_global);
        });
      });
    }
    if (to_global || copy.size() == 0) return;
    copy.for_each_block(copy.form.barrier_source(), [&](uint64_t barrier) {
      Mbarrier::find(operation, warp, lane, {Space::generic, barrier}).complete_bytes(copy.size());
    });
  });
}

// Sources: [to], the values, [mbarrier]. The options are the Reduction, or null.
template <class T>
void store_and_signal(const Operation& operation, Warp& warp, Mask active) {
  const Space space = operation.instruction->space();
  const size_t count = operation.instruction->sources.size() - 2;
  const size_t size = count * sizeof(T);
  for_each_lane(active, [&](unsigned lane) {
    Mbarrier& barrier = Mbarrier::find(operation, warp, lane, count + 1, space);
    std::byte* to = resolve(operation, warp, lane, {space, lane_address(operation, warp, 0, space, lane)}, size, size);
    for (size_t index = 0; index < count; ++index) {
      const auto* value = reinterpret_cast<const std::byte*>(&operation.source<T>(warp, 1 + index)[lane]);
      transfer(reinterpret_cast<const Reduction*>(operation.options), to + index * sizeof(T), value, sizeof(T), false);
    }
    barrier.complete_bytes(size);
  });
}

// Makes the write a reduction. Null if there is none such.
const Reduction* reduce_by(Form& form, Access& write) {
  write.update = Access::Update::combine;
  write.ordering.order = Order::relaxed;
  return take_reduction(form);
}

}  // namespace

Choice define_bulk_copy(Form& form) {
  if (form.take(Modifier::prefetch) && form.take(Modifier::l2))
    return Definition{.run = do_nothing, .sources = {Storage::double_word, Storage::word}, .description = {Unit::none}};
  const auto& spaces = form.instruction().spaces;
  const bool to_global = form.instruction().space() == Space::global;
  if (spaces.size() != 2 || !form.take(to_global ? Modifier::bulk_group : Modifier::mbarrier_complete_tx_bytes))
    return std::nullopt;
  BulkCopy copy{.multicasts = !to_global && form.take(Modifier::multicast_cluster),
                .ignores_ends = !to_global && form.take(Modifier::ignore_oob),
                .masks_bytes = to_global && form.take(Modifier::cp_mask)};
  const bool is_whole = !copy.ignores_ends && !copy.masks_bytes;
  const auto access = [&](uint8_t address, Footprint footprint) {
    return Access{.address = address,
                  .space = spaces[address],
                  .data = is_whole ? Access::Data::copy : Access::Data::other,
                  .reads = address == 1,
                  .writes = address == 0,
                  .ordering = {.proxy = Proxy::async},
                  .size = bulk_alignment,
                  .element_size = is_whole ? bulk_alignment : 1,
                  .footprint = footprint};
  };
  Definition definition{copy_bulk, {}, {address_storage(spaces[0]), address_storage(spaces[1])}};
  definition.sources.resize(to_global ? 3 + copy.masks_bytes : copy.barrier_source() + 1 + copy.multicasts,
                            Storage::word);
  std::vector<Access>& accesses = definition.description.accesses;
  accesses = {access(1, list_bulk_reads), access(0, list_bulk_writes)};
  if (is_whole && form.take(Modifier::reduce)) {
    copy.reduction = reduce_by(form, accesses[1]);
    if (copy.reduction == nullptr) return std::nullopt;
  }
  if (!to_global)
    accesses.emplace_back(signal_of(copy.barrier_source(), spaces[0], completion_signal)).footprint = list_bulk_signals;
  definition.details = std::make_shared<BulkCopy>(copy);
  return issued_later(std::move(definition), to_global ? Completion::bulk_group : Completion::mbarrier);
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
  if (form.opcode() == ptx::Opcode::red) {
    definition.options = reinterpret_cast<uintptr_t>(reduce_by(form, write));
    if (definition.options == 0) return std::nullopt;
  }
  definition.description.accesses = {write, signal_of(uint8_t(count + 1), space, completion_signal)};
  return issued_later(std::move(definition), Completion::mbarrier);
}

}  // namespace drywarp::isa
