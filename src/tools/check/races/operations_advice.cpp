// Finds which of a pipeline's waits is missing or wrong.
#include <fmt/core.h>

#include "check/races/operations.h"

namespace drywarp::check {

const Operations::Wait* Operations::latest_wait(const Party& thread, const isa::Mbarrier* barrier) const {
  const std::optional<size_t> warp = context_.index_of(thread.who);
  if (!warp) return nullptr;
  const auto state = barriers_.find(barrier != nullptr ? barrier : warps_[*warp].latest_barrier);
  return state != barriers_.end() && state->second.waits[*warp].site ? &state->second.waits[*warp] : nullptr;
}

const Operations::Signalled* Operations::signal_of(const Party& operation) const {
  const std::optional<size_t> warp = context_.index_of(operation.who);
  if (!warp || !operation.is_asynchronous) return nullptr;
  const Activity& activity = operation.activity;
  const std::optional<Queue> queue = queue_of(operation.site().completion, operation.writes);
  const auto signal =
      warps_[*warp].signals.find(queue ? activity.queue_agent(operation.who.block, operation.who.warp(), *queue)
                                       : activity.operation_agent(operation.who));
  return signal != warps_[*warp].signals.end() ? &signal->second : nullptr;
}

Advice Operations::advise_on_parity(const Wait& wait) const {
  return {"after a wait that did not wait",
          "give the wait the parity of the phase that it is to wait for: 0 in a barrier's first use, and the other one "
          "in each further use of that same barrier",
          context_.sites.place(*wait.site, wait.phases == 0 ? "this wait passed before any phase had ended"
                                                            : "this wait passed on a phase that had ended before")};
}

Advice Operations::advise_on_signal(const Party& operation, const Party& later) const {
  const Signalled* signal = signal_of(operation);
  const Wait* wait = signal != nullptr ? latest_wait(later, signal->barrier) : nullptr;
  if (wait != nullptr && wait->is_stale) return advise_on_parity(*wait);
  if (wait == nullptr || wait->phases <= signal->phases) {
    return {"before it has seen that complete",
            "wait first at the mbarrier that the operation signals, or synchronize with a thread that has"};
  }
  return {
      "after a wait that does not cover that",
      "the phase has ended too soon: expect_tx must count all the bytes of its copies, and mbarrier.init all arrivals",
      context_.sites.place(*wait->site, "this wait passed while the operation was still in flight")};
}

Advice Operations::advise_on_group(const Party& operation, const Party& later) const {
  const isa::Completion kind = operation.site().completion;
  const char* name = kind == isa::Completion::group        ? "cp.async"
                     : kind == isa::Completion::bulk_group ? "cp.async.bulk"
                                                           : "wgmma";
  const bool is_own = are_of_one_warp(operation, later) && operation.who.thread == later.who.thread;
  Advice advice{"before it has seen that complete",
                fmt::format("commit the operation and wait for it with {}.wait_group{}{}", name,
                            kind == isa::Completion::bulk_group && operation.writes ? ", without .read" : "",
                            is_own ? "" : ", and only then synchronize the two threads")};
  const std::optional<size_t> warp = context_.index_of(operation.who);
  if (!warp) return advice;
  const Groups& groups = warps_[*warp].groups[index_of(kind)];
  if (groups.waits.empty() || groups.waits.back().epoch <= operation.who.epoch) return advice;
  // The issuer may have run ahead since the barrier that was meant to pass its wait on.
  const auto is_before_barrier = [&](const GroupWait& each) {
    return each.epoch > operation.who.epoch && each.epoch < ordering_.floor_of(*warp);
  };
  const auto meant = std::find_if(groups.waits.rbegin(), groups.waits.rend(), is_before_barrier);
  const GroupWait& wait = is_own || meant == groups.waits.rend() ? groups.waits.back() : *meant;
  const auto commits = uint32_t(std::ranges::count_if(groups.commits, [&](const Commit& commit) {
    return commit.epoch > operation.who.epoch && commit.epoch <= wait.epoch &&
           (commit.lanes & isa::lane_bit(operation.who.lane())) != 0;
  }));
  if (commits == 0 || (kind == isa::Completion::bulk_group && operation.writes && commits > wait.kept)) return advice;
  if (commits <= wait.kept) {
    advice.help =
        fmt::format("the wait must cover the operation: use {}.wait_group {}, there or before the second access{}",
                    name, commits - 1, is_own ? "" : ", and then synchronize the two threads");
    advice.cause = context_.sites.place(wait.site, fmt::format("this wait leaves the latest {} in flight",
                                                               wait.kept == 1 ? "group" : counted(wait.kept, "group")));
  } else {
    advice.help =
        context_.sites.has().mbarriers
            ? "a wait tells only its own thread: arrive at the barrier that the other thread waits for after the wait"
            : "a wait tells only its own thread: put __syncthreads() after the wait, and before the second access";
    advice.cause = context_.sites.place(wait.site, "the thread that issued it waits here");
  }
  return advice;
}

std::optional<Advice> Operations::advise(const Party& earlier, const Party& later) const {
  if (warps_.empty()) return std::nullopt;
  if (earlier.is_asynchronous) {
    const isa::Completion kind = earlier.site().completion;
    const bool signals =
        kind == isa::Completion::mbarrier || kind == isa::Completion::pipeline || signal_of(earlier) != nullptr;
    const Wait* wait = later.is_asynchronous ? latest_wait(later, nullptr) : nullptr;
    if (wait != nullptr && wait->is_stale && wait->phases != 0) return advise_on_parity(*wait);
    return signals ? advise_on_signal(earlier, later) : advise_on_group(earlier, later);
  }
  if (earlier.site().initializes_mbarrier || later.site().initializes_mbarrier) {
    return Advice{"with no barrier in between",
                  earlier.who.block != later.who.block
                      ? "an mbarrier's users must see it initialized: put cluster.sync() after mbarrier.init"
                      : "an mbarrier's users must see it initialized: put __syncthreads() after mbarrier.init, and "
                        "before it where the barrier has been in use"};
  }
  if (const Signalled* signal = signal_of(later)) {
    if (const Wait* wait = latest_wait(earlier, signal->barrier); wait != nullptr && wait->is_stale)
      return advise_on_parity(*wait);
  }
  if (const Wait* wait = latest_wait(later, nullptr); wait != nullptr && wait->is_stale) return advise_on_parity(*wait);
  if (!later.is_asynchronous || later.site().completion == isa::Completion::group) return std::nullopt;
  if (!later.writes) {
    return Advice{"with no barrier in between",
                  "let each thread that writes the data run fence.proxy.async, and then put __syncthreads() or an "
                  "mbarrier before the operation"};
  }
  return Advice{
      "while the memory is still in use",
      "refill a stage only when all threads are done with it: put __syncthreads() before the copy, or let them "
      "arrive at an mbarrier after their last access and wait there"};
}

std::optional<std::string> Operations::explain_deadlock() const {
  const auto awaited = [](const auto& entry) { return std::ranges::any_of(entry.second.waits, &Wait::has_failed); };
  const isa::Mbarrier* lacks_arrivals = nullptr;
  for (const auto& entry : barriers_) {
    const isa::Mbarrier& barrier = *entry.first;
    if (!awaited(entry)) continue;
    if (const int32_t bytes = barrier.pending_bytes(); bytes != 0 && barrier.pending() == 0) {
      return fmt::format(
          "an mbarrier has had all its arrivals, but {} {} than it expects: expect_tx must count exactly the "
          "bytes of its copies",
          bytes_text(uint64_t(std::abs(bytes))), bytes > 0 ? "fewer" : "more");
    }
    if (lacks_arrivals == nullptr || &barrier < lacks_arrivals) lacks_arrivals = &barrier;
  }
  if (lacks_arrivals == nullptr) return std::nullopt;
  return fmt::format(
      "an mbarrier still lacks {}: mbarrier.init must count exactly the arrivals of one phase, and a wait "
      "must give that phase's parity",
      counted(lacks_arrivals->pending(), "arrival"));
}

}  // namespace drywarp::check
