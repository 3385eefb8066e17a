#include "check/races/operations.h"

#include "isa/async/in_flight.h"

namespace drywarp::check {

Operations::Operations(Context& context, Ordering& ordering)
    : context_(context),
      ordering_(ordering),
      warps_(context.sites.has().operations || context.sites.has().mbarriers ? context.warp_count() : 0) {}

void Operations::start_cluster() {
  if (warps_.empty()) return;
  for (WarpState& warp : warps_) warp = {};
  warpgroups_.clear();
  barriers_.clear();
  signals_.clear();
}

Clock& Operations::product_group(const isa::Warp& warp, uint64_t number) {
  Warpgroup& groups = warpgroups_[context_.index_of(warp) - warp.index % isa::warpgroup_warps];
  return groups[number % groups.size()];
}

void Operations::commit(const isa::Warp& warp, isa::Mask lanes, isa::Completion kind) {
  constexpr size_t most_commits = 1024;
  WarpState& state = warps_[context_.index_of(warp)];
  std::deque<Commit>& commits = state.groups[index_of(kind)].commits;
  if (commits.size() == most_commits) commits.pop_front();
  const uint64_t epoch = commits.emplace_back(lanes, ordering_.next_epoch(warp)).epoch;
  if (kind != isa::Completion::warpgroup) return;
  // The four warps multiply as one, so each one's wait covers them all.
  Clock past = ordering_.snapshot(warp);
  past.raise(context_.activity->queue_agent(context_.who(warp, 0, 0).block, warp.index, Queue::products), epoch);
  product_group(warp, ++state.product_groups).join(past);
}

void Operations::wait(const isa::Warp& warp, isa::Mask lanes, SiteId site, isa::GroupControl control, uint32_t kept) {
  WarpState& state = warps_[context_.index_of(warp)];
  Groups& groups = state.groups[index_of(control.of)];
  constexpr size_t most_waits = 8;
  if (groups.waits.size() == most_waits) groups.waits.pop_front();
  groups.waits.push_back({site, kept, ordering_.epoch_of(warp)});
  if (control.of == isa::Completion::warpgroup && state.product_groups > state.awaited_product_groups + kept)
    ordering_.learn(warp, product_group(warp, state.awaited_product_groups = state.product_groups - kept));

  isa::Lanes<uint32_t> later_commits{};
  for (auto commit = groups.commits.rbegin(); commit != groups.commits.rend() && lanes != 0; ++commit) {
    isa::Mask due = 0;
    isa::for_each_lane(lanes & commit->lanes,
                       [&](unsigned lane) { due |= later_commits[lane]++ == kept ? isa::lane_bit(lane) : 0; });
    if (due == 0) continue;
    lanes &= ~due;
    ordering_.operations_awaited(warp, due, *queue_of(control.of, false), commit->epoch);
    if (control.of == isa::Completion::bulk_group && !control.only_for_reads)
      ordering_.operations_awaited(warp, due, Queue::bulk_writes, commit->epoch);
  }
}

void Operations::issue(const isa::Warp& warp, SiteId site) {
  const isa::Completion completion = context_.sites[site].completion;
  const std::optional<Queue> queue = queue_of(completion, false);
  if (!queue) ordering_.next_epoch(warp);
  ordering_.operation_issued(warp, queue);
  WarpState& state = warps_[context_.index_of(warp)];
  if (queue == Queue::products) state.product_group_of[site] = state.product_groups + 1;
}

bool Operations::is_multiplying(const isa::Warp& warp, SiteId site) const {
  const WarpState& state = warps_[context_.index_of(warp)];
  const auto group = state.product_group_of.find(site);
  return group != state.product_group_of.end() && group->second > state.awaited_product_groups;
}

void Operations::add_signal(const isa::Warp& warp, SiteId site, const isa::Mbarrier* barrier, bool follows_queue) {
  const Activity& activity = *context_.activity;
  Accessor issuer = context_.who(warp, 0, site);
  issuer.epoch = ordering_.epoch_of(warp);
  const Queue queue = queue_of(context_.sites[site].completion, false).value_or(Queue::copies);
  const Agent agent =
      follows_queue ? activity.queue_agent(issuer.block, warp.index, queue) : activity.operation_agent(issuer);
  const uint64_t id = warp.block->in_flight->next_id();
  // A multicast has several barriers, and one clock.
  const auto sibling = signals_.find(id);
  Clock clock = sibling != signals_.end() ? sibling->second.second : ordering_.snapshot(warp);
  if (sibling == signals_.end()) {
    clock.raise(agent, issuer.epoch + 1);
    const auto state = barriers_.find(barrier);
    warps_[context_.index_of(warp)].signals[agent] = {barrier, state != barriers_.end() ? state->second.phases : 0};
  }
  signals_.emplace(id, std::pair(barrier, std::move(clock)));
}

void Operations::completed(uint64_t id) {
  const auto [first, last] = signals_.equal_range(id);
  for (auto signal = first; signal != last; ++signal) arrived(signal->second.first, signal->second.second);
  signals_.erase(first, last);
}

void Operations::arrived(const isa::Mbarrier* barrier, const Clock& past) {
  const auto entry = barriers_.find(barrier);
  if (entry == barriers_.end()) return;
  Barrier& state = entry->second;
  state.arriving.join(past);
  if (barrier->phase() == (state.phases % 2 != 0)) return;
  ++state.phases;
  state.ended = state.arriving;
}

void Operations::tested(const isa::Warp& warp, SiteId site, const isa::Mbarrier* barrier, bool is_complete) {
  const auto entry = barriers_.find(barrier);
  if (entry == barriers_.end()) return;
  arrived(barrier, {});  // the lanes of one instruction may complete apart
  Barrier& state = entry->second;
  Wait& wait = state.waits[context_.index_of(warp)];
  wait.has_failed = !is_complete;
  if (!is_complete) return;
  wait = {site, state.phases, wait.phases == state.phases};
  warps_[context_.index_of(warp)].latest_barrier = barrier;
  ordering_.learn(warp, state.ended);
}

}  // namespace drywarp::check
