// How addresses of each state space lead to host memory.
#pragma once

#include "isa/description.h"
#include "isa/fault.h"

namespace drywarp::isa {

// A block's own shared memory starts here; a card keeps the bytes below for itself.
inline constexpr uint32_t reserved_shared_size = 1024;
// A block gets a multiple of this, and an access beyond it faults.
inline constexpr uint32_t shared_granule = 128;

// In a `shared::cluster` address these bits are 0 for the block's own memory, and otherwise a block's rank plus
// `first_owner`. That is even, so that the lowest of them tells the two blocks of a pair apart, as on a card.
inline constexpr unsigned cluster_rank_shift = 24;
inline constexpr uint32_t first_owner = 2;

// Generic addresses of shared, local and parameter memory lie in 4 GiB windows where no host pointer can be.
// Constants are ordinary global memory, from Grid::constant_base.
constexpr uint64_t generic_window(ptx::Space space) {
  const auto window = space == ptx::Space::shared_cluster ? ptx::Space::shared : space;
  return (uint64_t{1} << 60) | (uint64_t(window) << 32);
}

struct SpaceAddress {
  ptx::Space space;
  uint64_t address;
};

// The space that a generic address points into, and the address there.
constexpr SpaceAddress classify(uint64_t generic) {
  for (const auto space : {ptx::Space::shared_cluster, ptx::Space::local, ptx::Space::param}) {
    if (generic >> 32 == generic_window(space) >> 32) return {space, uint32_t(generic)};
  }
  return {ptx::Space::global, generic};
}

constexpr uint64_t to_generic(SpaceAddress where, const Grid& grid) {
  if (where.space == ptx::Space::constant) return grid.constant_base + uint64_t(int64_t{int32_t(where.address)});
  return ptx::is_window(where.space) ? generic_window(where.space) | uint32_t(where.address) : where.address;
}

// The same place in the shared memory of another block of the cluster.
constexpr SpaceAddress in_block(SpaceAddress where, unsigned rank) {
  return {ptx::Space::shared_cluster,
          where.address % (uint64_t{1} << cluster_rank_shift) | uint64_t{rank + first_owner} << cluster_rank_shift};
}

// Of the block whose shared memory holds an address.
inline unsigned rank_of(SpaceAddress where, const Block& own) {
  const uint32_t owner = uint32_t(where.address) >> cluster_rank_shift;
  return owner == 0 ? own.cluster_rank : owner - first_owner;
}

// For an access that find_memory refuses. A card tells a generic address that was taken for a global one.
constexpr FaultKind fault_at(SpaceAddress where) {
  const bool is_in_window = where.space == ptx::Space::global && classify(where.address).space != ptx::Space::global;
  return is_in_window ? FaultKind::invalid_address_space : FaultKind::illegal_address;
}

// One lane's address in source `index`, with its offset. It is a word for ptx::is_window(space), else a double word.
inline uint64_t lane_address(const Operation& operation, const Warp& warp, size_t index, ptx::Space space,
                             unsigned lane) {
  if (ptx::is_window(space)) return uint32_t(operation.source<uint32_t>(warp, index)[lane] + operation.offset(index));
  return operation.source<uint64_t>(warp, index)[lane] + uint64_t(operation.offset(index));
}

// The bytes that the active lanes reach by one of an operation's accesses.
void for_each_stretch(const Access& access, const Operation& operation, const Warp& warp, Mask active,
                      StretchVisitor visit);

template <class Address>
bool steps_by(const Lanes<Address>& addresses, size_t step) {
  if (addresses[warp_size - 1] - addresses[0] != (warp_size - 1) * step) return false;
  Address differences = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane)
    differences |= (addresses[lane] - Address(lane * step)) ^ addresses[0];
  return differences == 0;
}

// The host memory behind `size` bytes, or null. Pages that it returns may still be unmapped, and fault when touched.
// Local memory is interleaved: there only the addressed word follows, and each next one is 32 words on.
std::byte* find_memory(const Warp& warp, unsigned lane, SpaceAddress where, size_t size, bool writes = false);

// Has the processor fault now if the byte is not mapped.
inline void touch(const std::byte* memory) {
  __atomic_load_n(reinterpret_cast<const volatile char*>(memory), __ATOMIC_RELAXED);
}

// Faults now where a copy would later. It touches only each new page of a card's, and asks for the rest to be fetched.
class PageToucher {
 public:
  void reach(const std::byte* memory, size_t size) {
    constexpr size_t cache_line = 64, most_fetched = 512;
    for (size_t at = 0; at < std::min(size, most_fetched); at += cache_line) __builtin_prefetch(memory + at, 0, 2);
    if (size > 16) touch_if_new(memory);
    touch_if_new(memory + size - 1);
  }

 private:
  void touch_if_new(const std::byte* memory) {
    constexpr unsigned page_shift = 21;
    const uintptr_t page = reinterpret_cast<uintptr_t>(memory) >> page_shift;
    if (page == page_) [[likely]]
      return;
    page_ = page;
    touch(memory);
  }

  uintptr_t page_ = 0;
};

// As find_memory, for instructions that cannot reach local memory; faults where that would fail.
std::byte* resolve(const Operation& operation, const Warp& warp, unsigned lane, SpaceAddress where, size_t size,
                   size_t alignment, bool writes = false);

}  // namespace drywarp::isa
