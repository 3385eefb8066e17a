#include "check/races/ordering.h"

#include "runtime/status.h"

namespace drywarp::check {

Ordering::Ordering(Context& context)
    : context_(context),
      warps_(context.warp_count()),
      queues_(context.sites.has().operations ? context.warp_count() : 0),
      blocks_(context.block_ranks.size()) {
  make_room_for(0);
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
  prepare_shortcuts();
  epochs_of_older_eras_ = std::exchange(epoch_limit_, era ? era->size >> shift : UINT64_MAX);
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
    warp.watermark = context_.activity->watermark;
    warp.lock = {};
    warp.in_cluster = WarpOrder::InCluster::apart;
  }
  std::ranges::fill(queues_, Queues{});
  cluster_arrivals_ = cluster_past_ = {};
  for (BlockOrder& block : blocks_) {
    block.floor = block.floor_record = block.grid_barriers = 0;
    if (has_clocks_) block = {};
  }
  if (std::exchange(has_clocks_, false)) releases_.clear();
  cluster_floor_ = epochs_of_older_eras_ = 0;
  has_finished_reads_ = knows_other_clusters_ = false;
}

uint64_t Ordering::next_epoch(WarpOrder& warp) {
  make_room_for(++warp.epoch);
  return warp.epoch;
}

uint64_t Ordering::pool(std::span<WarpOrder> warps) {
  const uint64_t epoch = std::ranges::max_element(warps, {}, &WarpOrder::epoch)->epoch + 1;
  make_room_for(epoch);
  for (WarpOrder& warp : warps) {
    warp.epoch = epoch;
    warp.lock.unfenced = {};  // another warp may have the fence
  }
  for (size_t index = 0; index < warps.size() && !queues_.empty(); ++index)
    share_waits(size_t(&warps[index] - warps_.data()));
  const auto share = [&](auto clock_of) {
    Clock all;
    for (WarpOrder& warp : warps) all.join(clock_of(warp));
    for (WarpOrder& warp : warps.first(all.empty() ? 0 : warps.size())) clock_of(warp) = all;
  };
  if (has_finished_reads_) share([](WarpOrder& warp) -> Clock& { return warp.finished_reads; });
  if (!has_clocks_) return epoch;
  const Record watermark = std::ranges::max_element(warps, {}, &WarpOrder::watermark)->watermark;
  for (WarpOrder& warp : warps) warp.watermark = watermark;
  share([](WarpOrder& warp) -> Clock& { return warp.known; });
  for (const Reach reach : {narrow, wide}) {
    share([&](WarpOrder& warp) -> Clock& { return warp.pending[reach]; });
    share([&](WarpOrder& warp) -> Clock& { return warp.flushed[reach]; });
  }
  return epoch;
}

void Ordering::raise_floor(uint32_t rank, uint64_t epoch) {
  const uint64_t floor = blocks_[rank].floor = epoch;
  for (size_t warp = 0; warp < context_.warps_per_block && !queues_.empty(); ++warp) {
    for (const QueueOrder& queue : queues_[size_t{rank} * context_.warps_per_block + warp]) {
      if (queue.issued > queue.shared) epoch = std::min(epoch, queue.shared);
    }
  }
  if (epoch != floor && epoch < epochs_of_older_eras_) return;
  blocks_[rank].floor_record = std::max(blocks_[rank].floor_record, first_record_of(epoch));
}

void Ordering::barrier_passed(const isa::Block& block, uint32_t barrier, uint32_t waiters, bool is_whole) {
  const std::span warps =
      std::span(warps_).subspan(size_t{block.cluster_rank} * context_.warps_per_block, context_.warps_per_block);
  BlockOrder& order = blocks_[block.cluster_rank];
  Clock arrived = std::exchange(order.arrivals[barrier], {});
  if (is_whole) return raise_floor(block.cluster_rank, pool(warps));
  isa::for_each_lane(waiters, [&](unsigned warp) { arrived.join(snapshot(block.cluster_rank, warp)); });
  isa::for_each_lane(waiters, [&](unsigned warp) { warps[warp].known.join(arrived); });
}

void Ordering::arrives_without_waiting(const isa::Warp& warp, uint32_t barrier) {
  auto& arrivals = blocks_[warp.block->cluster_rank].arrivals;
  arrivals[barrier % arrivals.size()].join(snapshot(warp));
}

void Ordering::arrives_in_cluster(const isa::Warp& warp, bool waits) {
  warps_[context_.index_of(warp)].in_cluster = waits ? WarpOrder::InCluster::waits : WarpOrder::InCluster::arrived;
  if (!waits) cluster_arrivals_.join(snapshot(warp));
}

void Ordering::waits_in_cluster(const isa::Warp& warp) {
  WarpOrder& order = warps_[context_.index_of(warp)];
  if (order.in_cluster == WarpOrder::InCluster::has_passed) order.known.join(cluster_past_);
  if (order.in_cluster == WarpOrder::InCluster::arrived) order.in_cluster = WarpOrder::InCluster::waits_after_work;
}

void Ordering::cluster_barrier_passed() {
  using enum WarpOrder::InCluster;
  has_clocks_ = true;
  const uint32_t count = context_.warps_per_block;
  bool all_wait = cluster_arrivals_.empty();
  for (size_t first = 0; first < warps_.size(); first += count)
    all_wait =
        all_wait && std::ranges::count(std::span(warps_).subspan(first, count), waits, &WarpOrder::in_cluster) != 0;
  if (all_wait) {
    cluster_floor_ = pool(warps_);
    for (uint32_t rank = 0; rank < blocks_.size(); ++rank) raise_floor(rank, cluster_floor_);
  } else {
    // Those that have exited count as having arrived.
    for (uint32_t warp = 0; warp < warps_.size(); ++warp) {
      if (warps_[warp].in_cluster != arrived && warps_[warp].in_cluster != waits_after_work)
        cluster_arrivals_.join(snapshot(warp / count, warp % count));
    }
    cluster_past_ = std::exchange(cluster_arrivals_, {});
  }
  for (WarpOrder& warp : warps_) {
    if (!all_wait && (warp.in_cluster == waits || warp.in_cluster == waits_after_work)) warp.known.join(cluster_past_);
    warp.in_cluster = warp.in_cluster == arrived ? has_passed : apart;
  }
}

void Ordering::grid_wait(const isa::Warp& warp) {
  const std::optional<Knowledge>& primary = context_.activity->after_grid_wait;
  if (!primary) return;
  learn(warp, primary->clock);
  warps_[context_.index_of(warp)].watermark = primary->watermark;
}

// The dependent starts once all threads have come here, so one that has waited is enough.
void Ordering::trigger_dependents(const isa::Warp& warp) {
  Activity& activity = *context_.activity;
  if (activity.after_grid_wait && warps_[context_.index_of(warp)].watermark == activity.after_grid_wait->watermark)
    activity.triggers_after_grid_wait = true;
}

void Ordering::operation_issued(const isa::Warp& warp, std::optional<Queue> queue) {
  queues_[context_.index_of(warp)][queue ? size_t(*queue) : queue_count].issued = epoch_of(warp) + 1;
}

void Ordering::operations_awaited(const isa::Warp& warp, isa::Mask lanes, Queue queue, uint64_t epoch) {
  QueueOrder& order = queues_[context_.index_of(warp)][size_t(queue)];
  isa::for_each_lane(lanes, [&](unsigned lane) { order.waited[lane] = std::max(order.waited[lane], epoch); });
  order.waited_by_any = std::max(order.waited_by_any, epoch);
}

void Ordering::share_waits(size_t warp, std::optional<Queue> only) {
  for (unsigned queue = 0; queue < queue_count && !queues_.empty(); ++queue) {
    QueueOrder& order = queues_[warp][queue];
    if (order.shared == order.waited_by_any || only.value_or(Queue(queue)) != Queue(queue)) continue;
    has_clocks_ = true;
    const uint64_t block = context_.block_ranks[warp / context_.warps_per_block];
    warps_[warp].known.raise(context_.activity->queue_agent(block, warp % context_.warps_per_block, Queue(queue)),
                             order.shared = order.waited_by_any);
  }
}

void Ordering::lanes_meet(const isa::Warp& warp, isa::Mask lanes) {
  WarpOrder& order = warps_[context_.index_of(warp)];
  const uint64_t epoch = next_epoch(order);
  share_waits(context_.index_of(warp));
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
  share_waits(context_.index_of(warp), Queue::bulk_reads);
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
  share_waits(size_t{block} * context_.warps_per_block + warp);
  Clock clock = context_.activity->before;
  clock.join(warps_[size_t{block} * context_.warps_per_block + warp].known);
  add_own_past(block, warp, clock);
  return clock;
}

void Ordering::learn(const isa::Warp& warp, const Clock& clock) {
  has_clocks_ = true;
  warps_[context_.index_of(warp)].known.join(clock);
}

bool Ordering::knows_other_blocks(const isa::Warp& warp) const {
  const WarpOrder& order = warps_[context_.index_of(warp)];
  return cluster_floor_ != 0 || !cluster_past_.empty() || (knows_other_clusters_ && !order.known.empty());
}

bool Ordering::is_known_in(uint32_t rank, const Accessor& who, Record record) const {
  if ((record & record::asynchronous) == 0 && who.epoch < cluster_floor_) return true;
  const auto holds = [&](const Clock& clock) { return context_.activity->knows_access(clock, who, record); };
  return std::ranges::any_of(
      std::span(warps_).subspan(size_t{rank} * context_.warps_per_block, context_.warps_per_block),
      [&](const WarpOrder& warp) { return holds(warp.known) || std::ranges::any_of(warp.pending, holds); });
}

}  // namespace drywarp::check
