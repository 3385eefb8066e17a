// The special registers: indices, sizes and clocks.
#include "isa/warp/special_registers.h"

#include <chrono>

#include "isa/families.h"
#include "isa/memory/address.h"

namespace drywarp::isa {
namespace {

using ptx::Special;

uint64_t nanoseconds(const Grid& grid) {
  if (const auto time = grid.services->virtual_time()) return *time;
  return uint64_t(std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count());
}

// Cycles pass at the card's rate in real time, so that a kernel that waits by the clock takes as long as on the card.
uint64_t cycles(const Grid& grid) {
  if (const auto time = grid.services->virtual_time()) return uint64_t(__uint128_t{*time} * grid.clock_khz / 1'000'000);
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now().time_since_epoch();
  return uint64_t(time.count() * grid.clock_khz);
}

uint64_t read_for_warp(Special special, const Warp& warp) {
  const Block& block = *warp.block;
  const Grid& grid = warp.grid();
  const auto axis_from = [&](Special x) { return unsigned(special) - unsigned(x); };
  if (const unsigned axis = axis_from(Special::ntid_x); axis < 3) return grid.block_size[axis];
  if (const unsigned axis = axis_from(Special::ctaid_x); axis < 3) return block.index[axis];
  if (const unsigned axis = axis_from(Special::nctaid_x); axis < 3) return grid.size[axis];
  if (const unsigned axis = axis_from(Special::clusterid_x); axis < 3)
    return block.index[axis] / grid.cluster_size[axis];
  if (const unsigned axis = axis_from(Special::nclusterid_x); axis < 3)
    return grid.size[axis] / grid.cluster_size[axis];
  if (const unsigned axis = axis_from(Special::cluster_ctaid_x); axis < 3)
    return block.index[axis] % grid.cluster_size[axis];
  if (const unsigned axis = axis_from(Special::cluster_nctaid_x); axis < 3) return grid.cluster_size[axis];
  const uint32_t shared_size = grid.static_shared_size + grid.dynamic_shared_size;
  switch (special) {
    case Special::warpid: return warp.index;
    case Special::nwarpid: return grid.warps_per_multiprocessor;
    case Special::smid:
      return ((uint64_t{block.index.z} * grid.size.y + block.index.y) * grid.size.x + block.index.x) %
             grid.multiprocessors;
    case Special::nsmid: return grid.multiprocessors;
    case Special::cluster_ctarank: return block.cluster_rank;
    case Special::cluster_nctarank: return grid.cluster_size.volume();
    case Special::is_explicit_cluster: return grid.explicit_cluster ? all_lanes : 0;
    case Special::dynamic_smem_size: return grid.dynamic_shared_size;
    case Special::total_smem_size: return (shared_size + shared_granule - 1) / shared_granule * shared_granule;
    case Special::aggr_smem_size: return reserved_shared_size + shared_size;
    case Special::envreg1: return grid.cooperative_workspace >> 32;
    case Special::envreg2: return grid.cooperative_workspace;
    case Special::reserved_smem_offset_begin:
    case Special::reserved_smem_offset_0: return 0;
    case Special::reserved_smem_offset_end: return reserved_shared_size / 4 + 32;
    case Special::reserved_smem_offset_cap: return reserved_shared_size;
    case Special::reserved_smem_offset_1: return reserved_shared_size / 4;  // cooperative groups' scratch
    case Special::gridid: return grid.id;
    case Special::clock:
    case Special::clock64: return cycles(grid);
    case Special::clock_hi: return cycles(grid) >> 32;
    case Special::globaltimer_hi: return nanoseconds(grid) >> 32;
    case Special::frame_base: return warp.frame_base;
    case Special::shared_base: return in_block({}, block.cluster_rank).address;
    case Special::global_base: return grid.global_base;
    case Special::managed_base: return grid.managed_base;
    default: return nanoseconds(grid);
  }
}

template <class T>
void broadcast(const Operation& operation, Warp& warp, Mask active) {
  const auto value = T(read_for_warp(Special(operation.options), warp));
  auto& result = operation.result<T>(warp, 0);
  if (active == warp.live) return result.fill(value);
  for_each_lane(active, [&](unsigned lane) { result[lane] = value; });
}

void broadcast_predicate(const Operation& operation, Warp& warp, Mask active) {
  operation.set_predicate(warp, 0, active, Mask(read_for_warp(Special(operation.options), warp)));
}

void read_thread_index(const Operation& operation, Warp& warp, Mask active) {
  const unsigned axis = unsigned(operation.options) - unsigned(Special::tid_x);
  const Dim3 size = warp.grid().block_size;
  auto& result = operation.result<uint32_t>(warp, 0);
  Dim3 thread = warp.first_thread;
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    if ((active & lane_bit(lane)) != 0) result[lane] = thread[axis];
    if (++thread.x < size.x) continue;
    thread = thread.y + 1 < size.y ? Dim3{0, thread.y + 1, thread.z} : Dim3{0, 0, thread.z + 1};
  }
}

void read_lane_index(const Operation& operation, Warp& warp, Mask active) {
  auto& result = operation.result<uint32_t>(warp, 0);
  for_each_lane(active, [&](unsigned lane) { result[lane] = lane_special(Special(operation.options), lane); });
}

}  // namespace

Choice define_special(Form& form) {
  if (form.instruction().sources.size() != 1 || form.instruction().sources[0].kind != ptx::Operand::Kind::special)
    return std::nullopt;
  const auto special = Special(form.instruction().sources[0].index);
  const ptx::Storage storage = storage_of(info(special).type);
  Handler run = storage == ptx::Storage::word        ? broadcast<uint32_t>
                : storage == ptx::Storage::predicate ? broadcast_predicate
                                                     : broadcast<uint64_t>;
  if (info(special).variation == ptx::Variation::by_lane)
    run = special <= Special::tid_z ? read_thread_index : read_lane_index;
  Definition definition{run, {storage}, {storage}, uint64_t(special)};
  definition.description = {.unit = Unit::special,
                            .is_collective = special > Special::nctaid_z && special < Special::frame_base,
                            .polls = info(special).variation == ptx::Variation::by_time,
                            .repeat = Repeat::nothing};
  return definition;
}

}  // namespace drywarp::isa
