#include "check/races/ordering.h"

#include "isa/memory/address.h"
#include "runtime/status.h"

namespace drywarp::check {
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

Ordering::View::View(Ordering& ordering, const Access& access)
    : ordering_(ordering),
      warp_(ordering.warps_[ordering.context_.index_of(*access.warp)]),
      first_(ordering.era_.first),
      size_(ordering.era_.size),
      block_floor_(ordering.blocks_[access.warp->block->cluster_rank].floor),
      is_strong_(access.strength != Strength::plain) {
  const Activity& activity = *ordering.context_.activity;
  Accessor who = ordering.context_.who(*access.warp, 0, access.site);
  who.epoch = warp_.epoch;
  watermark_ = activity.watermark;
  site_bits_ = activity.site_bits;
  thread_bits_ = activity.thread_bits;
  epoch_shift_ = activity.epoch_shift();
  thread_mask_ = (uint64_t{1} << (activity.thread_bits + activity.block_bits)) - 1;
  block_ = who.block;
  first_thread_ = who.block << thread_bits_ | who.thread;
  record_ = record::from(first_ + activity.encode(who));
}

bool Ordering::View::follows_in_other_era(Record record, unsigned lane) const {
  const KnownEra* known = ordering_.look_up(record);
  if (known == nullptr || known->came_before) return true;
  const uint64_t offset = record::access_id_of(record) - known->era.first;
  if (known->era.activity == ordering_.context_.activity) return follows_in_launch(offset, record, lane);
  return is_in_clocks(*known->era.activity, offset);
}

bool Ordering::View::is_finished_read(uint64_t offset) const {
  const Activity& activity = *ordering_.context_.activity;
  return activity.knows_thread(warp_.finished_reads, activity.decode(offset));
}

bool Ordering::View::is_in_clocks(const Activity& activity, uint64_t offset) const {
  const Context& context = ordering_.context_;
  const Accessor who = activity.decode(offset);
  const bool is_own = &activity == context.activity.get();
  if (is_own && who.epoch < ordering_.cluster_floor_ && std::ranges::count(context.block_ranks, who.block) != 0)
    return true;
  const auto holds = [&](const Clock& clock) {
    return !clock.empty() && (is_own ? activity.knows_thread(clock, who) : activity.is_known_to(clock, who));
  };
  // A strong access needs no fence to pass a stale cache. A child grid knows its parent's threads from its start.
  return holds(warp_.known) || (is_strong_ && std::ranges::any_of(warp_.pending, holds)) ||
         (!is_own && holds(context.activity->before));
}

Ordering::Ordering(Context& context)
    : context_(context), warps_(context.warp_count()), blocks_(context.block_ranks.size()) {
  make_room_for(0);
}

Ordering::Shortcuts Ordering::shortcuts(const Access& access, bool is_shared) const {
  const Activity& activity = *context_.activity;
  const WarpOrder& warp = warps_[context_.index_of(*access.warp)];
  const BlockOrder& block = blocks_[access.warp->block->cluster_rank];
  Accessor who = context_.who(*access.warp, 0, access.site);
  who.epoch = warp.epoch;
  const unsigned lane_shift = activity.site_bits + record::flag_bits;
  const Record era_bits = -record::from(era_.size);
  const auto from_bit = [&](unsigned bit) {
    return era_bits | (record::from(AccessId{1} << activity.epoch_shift()) - (Record{1} << bit));
  };
  const bool is_private = is_shared && blocks_.size() == 1;
  return {.watermark = is_private ? std::max(block.floor_record, activity.watermark) : activity.watermark,
          .kept_crowding = is_private ? 0 : record::crowded,
          .first_lane = record::from(era_.first + activity.encode(who)),
          .lane_shift = lane_shift,
          .era_bits = era_bits,
          .block_bits = from_bit(lane_shift + activity.thread_bits),
          .warp_bits = from_bit(lane_shift + std::countr_zero(isa::warp_size)),
          .thread_bits = from_bit(lane_shift),
          .block_floor = first_record_of(block.floor),
          .warp_floor = first_record_of(warp.floor),
          .has_clocks = has_clocks_};
}

void Ordering::make_room_for(uint64_t epoch) {
  if (epoch < epoch_limit_) [[likely]]
    return;
  constexpr unsigned spare_bits = 4;
  const unsigned shift = context_.activity->epoch_shift();
  const auto era =
      context_.process.timeline.era_for(context_.activity, shift + unsigned(std::bit_width(epoch)) + spare_bits);
  if (!era)
    runtime::report_failure_once("check cannot look for races in " + context_.activity->name() +
                                 ": the run is too long");
  era_ = era.value_or(Era{});
  epoch_limit_ = era ? era->size >> shift : UINT64_MAX;
}

const Ordering::KnownEra* Ordering::look_up(Record record) {
  for (const KnownEra& known : known_eras_) {
    if (known.era.holds(record)) return &known;
  }
  std::optional<Era> era = context_.process.timeline.find(record);
  if (!era) return nullptr;
  const bool came_before = era->activity->is_known_to(context_.activity->before);
  return &(known_eras_[oldest_known_era_++ % known_eras_.size()] = {std::move(*era), came_before});
}

const Era* Ordering::era_of(Record record) {
  if (era_.holds(record)) return &era_;
  const KnownEra* known = look_up(record);
  return known != nullptr ? &known->era : nullptr;
}

void Ordering::start_cluster() {
  for (WarpOrder& warp : warps_) {
    warp.epoch = warp.floor = warp.read_floor = 0;
    warp.met.clear();
    warp.finished_reads = {};
    if (has_clocks_) warp = {.met = std::move(warp.met)};
  }
  for (BlockOrder& block : blocks_) {
    block.floor = block.floor_record = block.grid_barriers = 0;
    if (has_clocks_) block = {};
  }
  if (std::exchange(has_clocks_, false)) releases_.clear();
  cluster_floor_ = 0;
  has_finished_reads_ = false;
}

uint64_t Ordering::next_epoch(WarpOrder& warp) {
  make_room_for(++warp.epoch);
  return warp.epoch;
}

uint64_t Ordering::pool(std::span<WarpOrder> warps) {
  const uint64_t epoch = std::ranges::max_element(warps, {}, &WarpOrder::epoch)->epoch + 1;
  make_room_for(epoch);
  for (WarpOrder& warp : warps) warp.epoch = epoch;
  const auto share = [&](auto clock_of) {
    Clock all;
    for (WarpOrder& warp : warps) all.join(clock_of(warp));
    for (WarpOrder& warp : warps.first(all.empty() ? 0 : warps.size())) clock_of(warp) = all;
  };
  if (has_finished_reads_) share([](WarpOrder& warp) -> Clock& { return warp.finished_reads; });
  if (!has_clocks_) return epoch;
  share([](WarpOrder& warp) -> Clock& { return warp.known; });
  for (const Reach reach : {narrow, wide}) {
    share([&](WarpOrder& warp) -> Clock& { return warp.pending[reach]; });
    share([&](WarpOrder& warp) -> Clock& { return warp.flushed[reach]; });
  }
  return epoch;
}

void Ordering::barrier_passed(const isa::Block& block, uint32_t barrier, uint32_t waiters, bool is_whole) {
  const std::span warps =
      std::span(warps_).subspan(size_t{block.cluster_rank} * context_.warps_per_block, context_.warps_per_block);
  BlockOrder& order = blocks_[block.cluster_rank];
  Clock arrived = std::exchange(order.arrivals[barrier], {});
  if (is_whole) {
    order.floor = pool(warps);
    order.floor_record = first_record_of(order.floor);
    return;
  }
  isa::for_each_lane(waiters, [&](unsigned warp) { arrived.join(snapshot(block.cluster_rank, warp)); });
  isa::for_each_lane(waiters, [&](unsigned warp) { warps[warp].known.join(arrived); });
}

void Ordering::arrives_without_waiting(const isa::Warp& warp, uint32_t barrier) {
  auto& arrivals = blocks_[warp.block->cluster_rank].arrivals;
  arrivals[barrier % arrivals.size()].join(snapshot(warp));
}

void Ordering::cluster_barrier_passed() {
  cluster_floor_ = pool(warps_);
  for (BlockOrder& block : blocks_) block.floor = cluster_floor_;
  has_clocks_ = true;
}

void Ordering::lanes_meet(const isa::Warp& warp, isa::Mask lanes) {
  WarpOrder& order = warps_[context_.index_of(warp)];
  const uint64_t epoch = next_epoch(order);
  if ((warp.live & ~lanes) == 0) {
    order.floor = order.read_floor = epoch;
    return;
  }
  order.met.resize(isa::warp_size);
  isa::Lanes<uint64_t> together{};
  isa::for_each_lane(lanes, [&](unsigned lane) {
    for (unsigned other = 0; other < isa::warp_size; ++other)
      together[other] = std::max(together[other], order.met[lane][other]);
    together[lane] = epoch;
  });
  isa::for_each_lane(lanes, [&](unsigned lane) { order.met[lane] = together; });
}

void Ordering::lanes_exchange(const isa::Warp& warp) {
  WarpOrder& order = warps_[context_.index_of(warp)];
  order.read_floor = next_epoch(order);
}

void Ordering::add_own_past(uint32_t block, uint32_t warp, Clock& clock) {
  const Activity& activity = *context_.activity;
  for (const uint64_t rank : context_.block_ranks) clock.raise(activity.block_agent(rank), cluster_floor_);
  clock.raise(activity.block_agent(context_.block_ranks[block]), blocks_[block].floor);
  clock.raise(activity.warp_agent(context_.block_ranks[block], warp),
              next_epoch(warps_[size_t{block} * context_.warps_per_block + warp]));
}

Clock Ordering::snapshot(uint32_t block, uint32_t warp) {
  has_clocks_ = true;
  Clock clock = context_.activity->before;
  clock.join(warps_[size_t{block} * context_.warps_per_block + warp].known);
  add_own_past(block, warp, clock);
  return clock;
}

void Ordering::fence(const isa::Warp& warp, Scope scope) {
  WarpOrder& order = warps_[context_.index_of(warp)];
  order.known.join(std::exchange(order.pending[narrow], {}));
  if (scope >= Scope::device) order.known.join(std::exchange(order.pending[wide], {}));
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
  if (!releases_.empty()) {
    for_each_address(access, group, [&](uint64_t address) {
      releases_.acquire(address, acquires ? order.known : order.pending[narrow]);
    });
  }
  if (region.is_shared()) return;
  Clock seen;
  if (region.type != RegionInfo::Type::device && site.waits)
    order.known.join(seen = context_.process.timeline.host().clock);
  const std::scoped_lock lock(region.releases_mutex);
  if (!region.releases.empty())
    for_each_address(access, group, [&](uint64_t address) { region.releases.acquire(address, seen); });
  (acquires && site.scope >= Scope::device ? order.known : order.pending[wide]).join(seen);
  has_clocks_ = has_clocks_ || !seen.empty();
  if (region.finished_reads.empty()) return;
  has_finished_reads_ = true;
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

void Ordering::release(const Access& access, const Group& group) {
  const Site& site = context_.sites[access.site];
  Region& region = *group.region;
  const bool releases = site.releases || region.type == RegionInfo::Type::reserved_shared;
  if (is_grid_barrier(access, group)) ++blocks_[access.warp->block->cluster_rank].grid_barriers;
  // One lane's store in a kernel that waits is taken for a flag.
  if (!access.reads && !region.is_shared() && std::has_single_bit(group.lanes) && context_.sites.waits_for_memory())
    pass_on_reads(access, group);
  if (!releases && !has_clocks_) return;
  std::array clocks = warps_[context_.index_of(*access.warp)].flushed;
  if (releases) clocks[narrow].join(snapshot(*access.warp));
  if (releases && site.scope >= Scope::device) clocks[wide] = clocks[narrow];
  if (clocks[narrow].empty()) return;
  for_each_address(access, group, [&](uint64_t address) { releases_.publish(address, clocks[narrow], 0, 0); });
  if (region.is_shared() || clocks[wide].empty()) return;
  const std::scoped_lock lock(region.releases_mutex);
  for_each_address(access, group, [&](uint64_t address) {
    region.releases.publish(address, clocks[wide], record::from(era_.first), context_.activity->watermark);
  });
}

void Ordering::learn(const isa::Warp& warp, Region& region, uint64_t offset, const Clock& clock) {
  has_clocks_ = true;
  warps_[context_.index_of(warp)].known.join(clock);
  const std::scoped_lock lock(region.releases_mutex);
  region.releases.publish(region.start + offset, clock, record::from(era_.first), 0);
}

void Ordering::acquire_in_cluster(const isa::Warp& warp, uint32_t address) {
  releases_.acquire(address % (1U << isa::cluster_rank_shift), warps_[context_.index_of(warp)].known);
}

void Ordering::release_in_cluster(const isa::Warp& warp, uint32_t address) {
  releases_.publish(address % (1U << isa::cluster_rank_shift), snapshot(warp), 0, 0);
}

}  // namespace drywarp::check
