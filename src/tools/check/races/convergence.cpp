#include "check/races/convergence.h"

#include <fmt/core.h>

namespace drywarp::check {

Place place_of(const machine::Routine& routine, const ptx::Instruction& instruction, std::string role) {
  const ptx::Unit& unit = routine.unit();
  return place_of(unit, routine.code().body, instruction, std::move(role));
}

void Convergence::start_cluster(const machine::Cluster& cluster) {
  cluster_ = &cluster;
  for (WarpState& warp : warps_) warp.stored = 0;
  std::ranges::fill(blocks_, BlockState{});
}

void Convergence::note_store(const isa::Warp& warp, isa::Mask lanes, SiteId site) {
  WarpState& state = warps_[context_.index_of(warp)];
  state.stored |= lanes;
  if (lanes == isa::all_lanes) return state.latest_stores.fill(site);
  isa::for_each_lane(lanes, [&](unsigned lane) { state.latest_stores[lane] = site; });
}

std::optional<Accessor> Convergence::find_bypass(const isa::Warp& warp, isa::Mask exited, SiteId site) {
  const WarpState& state = warps_[context_.index_of(warp)];
  for (exited &= state.stored; exited != 0;) {
    const unsigned lane = isa::first_lane(exited);
    const SiteId store = state.latest_stores[lane];
    const auto [entry, is_new] = leads_on_.try_emplace({site, store});
    if (is_new) entry->second = context_.sites.leads_on_to(site, store);
    if (entry->second) return context_.who(warp, lane, store);
    exited &= ~lanes_where([&](unsigned other) { return state.latest_stores[other] == store; });
  }
  return std::nullopt;
}

void Convergence::arrive(const isa::Warp& warp, isa::Mask lanes, SiteId site, bool is_aligned) {
  BlockState& block = blocks_[warp.block->cluster_rank];
  block.arrivals += lanes == isa::all_lanes ? isa::warp_size : uint32_t(std::popcount(lanes));
  if (block.first_aligned_arrival && block.first_aligned_arrival->site == site) return;
  const Accessor who = context_.who(warp, isa::first_lane(lanes), site);
  if (!block.first_arrival) block.first_arrival = who;
  if (!is_aligned) return;
  if (!block.first_aligned_arrival) block.first_aligned_arrival = who;
  const Accessor& first = *block.first_aligned_arrival;
  // The compiler may have copied one barrier of the source.
  if (first.site == site || context_.sites[first.site].lines == context_.sites[site].lines) return;
  context_.reporter.report({Kind::sync, context_.sites.key(site), context_.sites.key(first.site)}, [&] {
    Finding finding = context_.finding("threads of one block wait at different barriers",
                                       "all threads of a block must reach the same __syncthreads(): move it out of the "
                                       "branch or loop on which they differ");
    finding.places = {context_.activity->place(first, "reached"), context_.activity->place(who, "reached")};
    return finding;
  });
}

void Convergence::barrier_passed(const isa::Block& block) {
  BlockState& state = blocks_[block.cluster_rank];
  const std::optional<Accessor> first = std::exchange(state.first_arrival, std::nullopt);
  const uint32_t arrivals = std::exchange(state.arrivals, 0);
  state.first_aligned_arrival.reset();
  if (!first || arrivals == context_.activity->block.volume()) return;
  if (const std::pair now{first->site, arrivals}; now == std::exchange(state.examined, now)) return;

  const machine::Block& machine_block = *cluster_->blocks()[block.cluster_rank];
  for (const machine::Warp& warp : machine_block.warps()) {
    const isa::Warp& view = warp.context().warp;
    const std::optional<Accessor> bypass =
        find_bypass(view, machine_block.is_live(warp) ? ~view.live : isa::all_lanes, first->site);
    if (!bypass) continue;
    return context_.reporter.report({Kind::sync, context_.sites.key(first->site)}, [&] {
      Finding finding = context_.finding(
          fmt::format("only {} of a block's {} threads reach a barrier", arrivals, context_.activity->block.volume()),
          "all threads that go on must reach the same __syncthreads(): move it out of the branch");
      finding.places = {context_.activity->place(*first, "reached"), context_.activity->place(*bypass, "written")};
      finding.places[1].role += ", which went round the barrier";
      return finding;
    });
  }
}

void Convergence::report_mask(const isa::Warp& warp, unsigned lane, SiteId site, uint64_t variant,
                              const std::function<std::string()>& reason) {
  context_.reporter.report({Kind::sync, context_.sites.key(site), 0, variant << 8}, [&] {
    Finding finding =
        context_.finding("wrong member mask: " + reason(),
                         "the mask must name exactly the lanes that make the call, and be the same in all of "
                         "them; take it from __ballot_sync before the branch");
    finding.places = {context_.activity->place(context_.who(warp, lane, site), "called")};
    return finding;
  });
}

void Convergence::check_masks(const isa::Warp& warp, isa::Mask active, SiteId site,
                              const isa::Lanes<isa::Mask>& masks) {
  for (isa::Mask left = active; left != 0;) {
    const unsigned lane = isa::first_lane(left);
    const isa::Mask mask = masks[lane];
    const isa::Mask alike = active & lanes_where([&](unsigned other) { return masks[other] == mask; });
    left &= ~alike;
    if (const isa::Mask outside = alike & ~mask; outside != 0) {
      const unsigned stranger = isa::first_lane(outside);
      report_mask(warp, stranger, site, 1,
                  [&] { return fmt::format("lane {} takes part, but {:#010x} does not name it,", stranger, mask); });
    } else if (const isa::Mask unlike = mask & active & ~alike; unlike != 0) {
      const unsigned other = isa::first_lane(unlike);
      report_mask(warp, lane, site, 1, [&] {
        return fmt::format("{:#010x} names lane {}, which gives {:#010x},", mask, other, masks[other]);
      });
    } else if (const auto bypass = find_bypass(warp, mask & ~warp.live, site)) {
      report_mask(warp, lane, site, 2, [&] {
        return fmt::format("{:#010x} names lane {}, which goes on without making the call,", mask,
                           bypass->thread % isa::warp_size);
      });
    }
  }
}

void Convergence::report_deadlock(const std::optional<std::string>& cause) {
  struct Waiters {
    machine::Path path;
    Accessor first;
    int threads = 0;
  };
  std::vector<Waiters> groups;
  for (const auto& block : cluster_->blocks()) {
    for (const machine::Warp& warp : block->warps()) {
      for (const machine::Path& path : block->is_live(warp) ? warp.whereabouts() : std::vector<machine::Path>{}) {
        auto group =
            std::ranges::find(groups, &path.next_step(), [](const Waiters& each) { return &each.path.next_step(); });
        if (group == groups.end())
          group = groups.insert(group, {path, context_.who(warp.context().warp, isa::first_lane(path.lanes), 0)});
        group->threads += std::popcount(path.lanes);
      }
    }
  }
  context_.reporter.report({Kind::sync, context_.sites.key(0), UINT64_MAX}, [&] {
    Finding finding = context_.finding(
        "deadlock",
        "no thread can move, and a card would hang: " +
            cause.value_or("each waits for threads that wait somewhere else. Let all threads that a barrier or a mask "
                           "names reach it, and let some thread set each flag that a loop waits for"));
    for (const auto& [path, first, threads] : groups) {
      const std::string others = threads > 1 ? fmt::format(" and {} more", threads - 1) : "";
      const char* what = path.wait == machine::Path::Wait::lanes  ? "for the other lanes of the mask"
                         : path.wait > machine::Path::Wait::lanes ? "at a barrier"
                                                                  : "in a loop";
      finding.places.push_back(
          place_of(*path.frame->routine, *path.next_step().operation.instruction,
                   fmt::format("{}{}: waiting {}", context_.activity->thread_name(first), others, what)));
    }
    return finding;
  });
}

}  // namespace drywarp::check
