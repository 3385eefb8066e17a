// Whether the access behind a record happens before a warp's present one.
#include "check/races/ordering.h"

namespace drywarp::check {

Ordering::View::View(Ordering& ordering, const Access& access)
    : ordering_(ordering),
      warp_(ordering.warps_[ordering.context_.index_of(*access.warp)]),
      first_(ordering.era_.first),
      size_(ordering.era_.size),
      block_floor_(ordering.blocks_[access.warp->block->cluster_rank].floor),
      // These pass a stale cache by themselves. What a lock guards needs the fence all the same.
      needs_no_fence_(access.strength > Strength::volatile_ || access.proxy == isa::Proxy::async ||
                      (access.strength == Strength::volatile_ && !(access.writes && warp_.lock.unfenced[wide] != 0))) {
  const Activity& activity = *ordering.context_.activity;
  Accessor who = ordering.context_.who(*access.warp, 0, access.site);
  who.epoch = warp_.epoch;
  watermark_ = warp_.watermark;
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
  return is_in_clocks(*known->era.activity, offset, record);
}

bool Ordering::View::is_finished_read(uint64_t offset) const {
  const Activity& activity = *ordering_.context_.activity;
  return activity.knows_thread(warp_.finished_reads, activity.decode(offset));
}

bool Ordering::View::has_waited_for(uint64_t offset, Record record, unsigned lane) const {
  const Accessor who = ordering_.context_.activity->decode(offset);
  const std::optional<Queue> queue =
      queue_of(ordering_.context_.sites[who.site].completion, (record & record::writes) != 0);
  return queue && who.epoch < ordering_.queues_[size_t(&warp_ - ordering_.warps_.data())][size_t(*queue)].waited[lane];
}

bool Ordering::View::search_clocks(const Activity& activity, uint64_t offset, Record record) const {
  const Context& context = ordering_.context_;
  const Accessor who = activity.decode(offset);
  const bool is_own = &activity == context.activity.get();
  if (is_own && who.epoch < ordering_.cluster_floor_ && (record & record::asynchronous) == 0 && context.index_of(who))
    return true;
  const auto holds = [&](const Clock& clock) {
    return !clock.empty() && ((!is_own && activity.is_known_to(clock)) ||
                              (activity.is_kernel() && activity.knows_access(clock, who, record)));
  };
  // A child grid knows its parent's threads from its start.
  return holds(warp_.known) || (needs_no_fence_ && std::ranges::any_of(warp_.pending, holds)) ||
         (!is_own && holds(context.activity->before));
}

void Ordering::prepare_shortcuts() {
  const Activity& activity = *context_.activity;
  const unsigned lane_shift = activity.site_bits + record::flag_bits;
  const Record era_bits = -record::from(era_.size);
  const auto from_bit = [&](unsigned bit) {
    return record::asynchronous | era_bits | (record::from(AccessId{1} << activity.epoch_shift()) - (Record{1} << bit));
  };
  era_shortcuts_ = {.lane_shift = lane_shift,
                    .era_bits = era_bits,
                    .block_bits = from_bit(lane_shift + activity.thread_bits),
                    .warp_bits = from_bit(lane_shift + std::countr_zero(isa::warp_size)),
                    .thread_bits = from_bit(lane_shift)};
}

Ordering::Shortcuts Ordering::shortcuts(const Access& access, bool is_shared) const {
  const WarpOrder& warp = warps_[context_.index_of(*access.warp)];
  const BlockOrder& block = blocks_[access.warp->block->cluster_rank];
  Accessor who = context_.who(*access.warp, access.thread_of(0), access.site);
  who.epoch = warp.epoch;
  const bool is_private = is_shared && blocks_.size() == 1;
  Shortcuts order = era_shortcuts_;
  order.watermark = is_private ? std::max(block.floor_record, warp.watermark) : warp.watermark;
  order.kept_crowding = is_private && queues_.empty() ? 0 : record::crowded;
  order.first_lane = record_of(who) | (access.is_asynchronous ? record::asynchronous : 0);
  order.lane_mask = access.owner ? 0 : isa::warp_size - 1;
  order.block_floor = first_record_of(block.floor);
  order.warp_floor = first_record_of(warp.floor);
  order.leaves_readers = is_shared ? has_clocks_ && context_.sites.has().partial_barriers : knows_other_clusters_;
  return order;
}

}  // namespace drywarp::check
