// The order that fences and strong accesses make.
#include "check/races/ordering.h"

namespace drywarp::check {

namespace {

// Of the first lane. A compare's value is the one that it expects.
std::pair<uint64_t, uint32_t> first_address_and_value(const Access& access, const Group& group) {
  const unsigned lane = isa::first_lane(group.lanes);
  const auto* values = reinterpret_cast<const uint32_t*>(access.values[0]);
  return {access.addresses[lane], values != nullptr ? values[lane * std::max(access.element_size / 4, 1U)] : 0};
}

}  // namespace

// Calls `visit(address)` for the lanes' addresses, skipping repeats in a row.
template <class Visit>
void Ordering::for_each_address(const Access& access, const Group& group, Visit visit) const {
  // Shared memory has several addresses. The blocks of a cluster share an entry, which only orders more.
  uint64_t shift = group.region->start - group.base;
  // A block that is slow to leave the grid's barrier must not learn from those that have already come to the next.
  if (is_grid_barrier(access, group) && blocks_[access.warp->block->cluster_rank].grid_barriers % 2 != 0)
    shift += group.region->size / 2;
  std::optional<uint64_t> previous;
  isa::for_each_lane(group.lanes, [&](unsigned lane) {
    if (access.addresses[lane] != std::exchange(previous, access.addresses[lane]))
      visit(access.addresses[lane] + shift);
  });
}

void Ordering::fence(const isa::Warp& warp, Scope scope) {
  WarpOrder& order = warps_[context_.index_of(warp)];
  order.known.join(std::exchange(order.pending[narrow], {}));
  if (scope >= Scope::device) order.known.join(std::exchange(order.pending[wide], {}));
  order.lock.unfenced = {0, scope >= Scope::device ? 0 : order.lock.unfenced[wide]};
  const Clock clock = snapshot(warp);
  order.flushed[narrow].join(clock);
  if (scope >= Scope::device) order.flushed[wide].join(clock);
}

void Ordering::acquire(const Access& access, const Group& group) {
  const Site& site = context_.sites[access.site];
  Region& region = *group.region;
  WarpOrder& order = warps_[context_.index_of(*access.warp)];
  // Cooperative groups build their barriers in the reserved bytes, without fences.
  const bool acquires = site.acquires || region.type == RegionInfo::Type::reserved_shared;
  if (site.compares && site.waits && !acquires) {
    std::tie(order.lock.address, order.lock.free_value) = first_address_and_value(access, group);
    for (const Reach reach : {narrow, wide}) {
      order.lock.unfenced[reach] |= group.lanes;
      order.lock.careless[reach] &= ~group.lanes;
    }
  } else if (acquires) {
    order.lock.unfenced = {};
  }
  if (!releases_.empty()) {
    for_each_address(access, group, [&](uint64_t address) {
      releases_.acquire(address, acquires ? order.known : order.pending[narrow]);
    });
  }
  if (region.is_shared()) return;
  Clock seen;
  // The flag may have been set unseen: by the host, or by a launch that is not checked.
  if (site.waits && (region.type != RegionInfo::Type::device || region.was_written_unseen))
    order.known.join(seen = context_.process.timeline.host().clock);
  const std::scoped_lock lock(region.releases_mutex);
  if (!region.releases.empty())
    for_each_address(access, group, [&](uint64_t address) { region.releases.acquire(address, seen); });
  (acquires && site.scope >= Scope::device ? order.known : order.pending[wide]).join(seen);
  if (!seen.empty()) has_clocks_ = knows_other_clusters_ = true;
  if (region.finished_reads.empty()) return;
  has_finished_reads_ = knows_other_clusters_ = true;
  for_each_address(access, group,
                   [&](uint64_t address) { region.finished_reads.acquire(address, order.finished_reads); });
}

void Ordering::pass_on_reads(const Access& access, const Group& group) {
  Clock reads = warps_[context_.index_of(*access.warp)].finished_reads;
  add_own_past(access.warp->block->cluster_rank, access.warp->index, reads);
  const std::scoped_lock lock(group.region->releases_mutex);
  for_each_address(access, group, [&](uint64_t address) {
    group.region->finished_reads.publish(address, reads, record::from(era_.first), context_.activity->watermark);
  });
}

void Ordering::note_guarded_write(const Access& access, const Group& group) {
  Lock& lock = warps_[context_.index_of(*access.warp)].lock;
  if (lock.unfenced[wide] == 0 || access.addresses[isa::first_lane(group.lanes)] == lock.address) return;
  for (const Reach reach : {narrow, wide}) lock.careless[reach] |= lock.unfenced[reach] & group.lanes;
}

void Ordering::release(const Access& access, const Group& group) {
  const Site& site = context_.sites[access.site];
  Region& region = *group.region;
  const bool releases = site.releases || region.type == RegionInfo::Type::reserved_shared;
  if (is_grid_barrier(access, group)) ++blocks_[access.warp->block->cluster_rank].grid_barriers;
  // One lane's store in a kernel that waits is taken for a flag.
  if (!access.reads && !region.is_shared() && std::has_single_bit(group.lanes) && context_.sites.has().waits_for_memory)
    pass_on_reads(access, group);
  if (!releases && !has_clocks_) return;
  std::array clocks = warps_[context_.index_of(*access.warp)].flushed;
  if (releases) clocks[narrow].join(snapshot(*access.warp));
  if (releases && site.scope >= Scope::device) clocks[wide] = clocks[narrow];
  const Lock& held = warps_[context_.index_of(*access.warp)].lock;
  const bool unlocks = (site.exchanges || !site.reads) &&
                       first_address_and_value(access, group) == std::pair(held.address, held.free_value);
  for (const Reach reach : {narrow, wide}) {
    if (unlocks && (held.careless[reach] & group.lanes) != 0) clocks[reach] = {};
  }
  if (clocks[narrow].empty()) return;
  for_each_address(access, group, [&](uint64_t address) { releases_.publish(address, clocks[narrow], 0, 0); });
  if (region.is_shared() || clocks[wide].empty()) return;
  const std::scoped_lock lock(region.releases_mutex);
  for_each_address(access, group, [&](uint64_t address) {
    region.releases.publish(address, clocks[wide], record::from(era_.first), context_.activity->watermark);
  });
}

void Ordering::learn(const isa::Warp& warp, Region& region, uint64_t offset, const Clock& clock) {
  knows_other_clusters_ = true;
  learn(warp, clock);
  const std::scoped_lock lock(region.releases_mutex);
  region.releases.publish(region.start + offset, clock, record::from(era_.first), 0);
}

}  // namespace drywarp::check
