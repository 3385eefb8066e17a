#include "isa/memory/address.h"

namespace drywarp::isa {
namespace {

using ptx::Space;

std::byte* find_global(const Grid& grid, uint64_t address, size_t size, bool writes) {
  if (address - grid.window_start < grid.window_size)
    return reinterpret_cast<std::byte*>(address + grid.backing_offset);
  return grid.services->find(address, size, writes);
}

std::byte* find_in_cluster(const Block& block, uint32_t address) {
  const uint32_t owner = address >> cluster_rank_shift;
  if (owner == 0) return block.shared + address;
  if (owner - first_owner >= block.grid->cluster_size.volume()) return nullptr;
  return block.cluster_shared[owner - first_owner] + (address - (owner << cluster_rank_shift));
}

}  // namespace

std::byte* find_memory(const Warp& warp, unsigned lane, SpaceAddress where, size_t size, bool writes) {
  const Grid& grid = warp.grid();
  const auto [space, address] = where.space == Space::generic ? classify(where.address) : where;
  switch (space) {
    case Space::shared: return warp.block->shared + int32_t(address);
    case Space::shared_cluster: return find_in_cluster(*warp.block, uint32_t(address));
    case Space::local:
      if (address + size > warp.local_size) return nullptr;
      return reinterpret_cast<std::byte*>(warp.local + address / 4 * warp_size + lane) + address % 4;
    case Space::constant:
      return address + size <= grid.constant_size ? find_global(grid, grid.constant_base + address, size, writes)
                                                  : nullptr;
    case Space::param:
      return address + size <= grid.parameter_size ? const_cast<std::byte*>(grid.parameters) + address : nullptr;
    default: return find_global(grid, address, size, writes);
  }
}

void for_each_stretch(const Access& access, const Operation& operation, const Warp& warp, Mask active,
                      StretchVisitor visit) {
  if (access.footprint != nullptr) return access.footprint(operation, warp, active, visit);
  for_each_lane(active & access.lanes, [&](unsigned lane) {
    const SpaceAddress where{access.space, lane_address(operation, warp, access.address, access.space, lane)};
    visit({lane, to_generic(where, warp.grid()), access.size});
  });
}

std::byte* resolve(const Operation& operation, const Warp& warp, unsigned lane, SpaceAddress where, size_t size,
                   size_t alignment, bool writes) {
  if (where.space == Space::generic) where = classify(where.address);
  if (where.space == Space::local) raise({FaultKind::invalid_address_space, &operation, lane, where.address});
  if ((where.address & (alignment - 1)) != 0) raise({FaultKind::misaligned_address, &operation, lane, where.address});
  std::byte* memory = find_memory(warp, lane, where, size, writes);
  if (memory == nullptr) raise({fault_at(where), &operation, lane, where.address});
  return memory;
}

}  // namespace drywarp::isa
