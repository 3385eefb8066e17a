#include "machine/execution/block.h"

#include <utility>

#include "isa/memory/address.h"

namespace drywarp::machine {
namespace {

unsigned pick(uint32_t set, std::mt19937_64& random) {
  for (auto skip = random() % unsigned(std::popcount(set)); skip > 0; --skip) set &= set - 1;
  return unsigned(std::countr_zero(set));
}

// A linker orders static variables in its own way. It may put the last one first, and overrunning that is then
// harmless.
size_t reachable_shared_size(const Grid& grid) {
  constexpr uint32_t most_leeway = 4096;
  const Kernel& kernel = grid.kernel();
  const std::vector<SharedVariable>& variables = kernel.shared_variables();
  const bool is_linked = kernel.program().options().is_relocatable || kernel.entry().unit().debug;
  const bool has_known_end = !is_linked || variables.empty() || variables.back().is_dynamic;
  const uint32_t leeway = has_known_end ? 0 : std::min(variables.back().address - variables[0].address, most_leeway);
  return ptx::align_up(grid.shared_size() + leeway, isa::shared_granule);
}

}  // namespace

void Block::assign(const Grid& grid, const isa::Block& place, HotnessCounter& hotness) {
  grid_ = &grid;
  observer_ = static_cast<ClusterObserver*>(place.observer);
  may_sweep_ = grid.policy().allows(Liberty::sweeps);
  sweep_ = {};
  swept_code_ = nullptr;
  shared_.resize(reachable_shared_size(grid));
  state_ = place;
  state_.shared = shared_.start();
  warp_count_ = uint32_t((grid.grouping().block.volume() + isa::warp_size - 1) / isa::warp_size);
  all_ = WarpSet((uint64_t{1} << warp_count_) - 1);
  if (warps_.size() < warp_count_) warps_.resize(warp_count_);
  for (uint32_t index = 0; index < warp_count_; ++index)
    warps_[index].assign(grid, state_, index, hotness, index + 1 < warp_count_ ? &warps_[index + 1] : nullptr);
}

void Block::start(isa::Dim3 index) {
  state_.index = index;
  live_ = ready_ = all_;
  blocked_ = 0;
  barriers_[0] = {};
  if (std::exchange(uses_named_barriers_, false)) barriers_.fill({});
  const CompiledRoutine* code = grid_->code_for(grid_->kernel().entry());
  together_ = code != nullptr ? code->start : CompiledRoutine::OsrEntry{};
  if (code != nullptr && code == swept_code_) {
    rewind_warps();
  } else {
    for (Warp& warp : warps()) warp.start(code);
    swept_code_ = code;
  }
}

Progress Block::run(std::mt19937_64* random) {
  if (together_.code != nullptr && may_sweep_) {
    if (const auto progress = sweep()) return *progress;
  }
  return take_turns(random);
}

// Does what take_turns would, without its bookkeeping for each warp. Nothing once the warps have parted.
inline std::optional<Progress> Block::sweep() {
  using SideExit = CompiledRoutine::SideExit;
  Warp& first = warps_[0];
  while (true) {
    sweep_.warp = 0;
    const uint32_t index = first.sweep(together_, sweep_);
    const SideExit& side_exit = first.code().side_exits[index];
    const bool all_agree = sweep_.warp + 1 == warp_count_ && (warp_count_ == 1 || sweep_.earlier_side_exit == index);
    if (!all_agree || !SideExit::ends_turn(side_exit.kind)) {
      swept_warps_ = sweep_.warp + 1;
      last_side_exit_ = index;
      for (Warp& warp : warps()) warp.set_entry(together_);
      return std::nullopt;
    }
    together_ = side_exit.next;
    if (side_exit.kind == SideExit::Kind::finished) {
      live_ = ready_ = 0;
      return Progress::finished;
    }
    if (side_exit.kind == SideExit::Kind::barrier && observer_ != nullptr)
      observer_->barrier_passed(state_, 0, live_, true);
    if (side_exit.kind == SideExit::Kind::pause && grid_->has_batches()) return Progress::paused;
  }
}

bool Block::can_sweep() const {
  const CompiledRoutine::OsrEntry entry = warps_[0].entry();
  return ready_ == all_ && barriers_[0].arrived == 0 && entry.code != nullptr &&
         std::ranges::all_of(warps(), [&](const Warp& warp) { return warp.entry() == entry; });
}

Progress Block::take_turns(std::mt19937_64* random) {
  together_ = {};
  swept_code_ = nullptr;
  Progress progress = Progress::blocked;
  WarpSet rested = 0;
  for (WarpSet round = ready_; round != 0; round = ready_ & ~rested) {
    WarpSet synchronizing = 0;
    WarpSet finished = 0;
    bool paused = false;
    const uint32_t swept = std::exchange(swept_warps_, 0);
    while (round != 0) {
      const unsigned index = sweep_.warp = random == nullptr ? unsigned(std::countr_zero(round)) : pick(round, *random);
      const WarpSet warp = WarpSet{1} << index;
      round &= ~warp;
      const Outcome outcome =
          index >= swept ? warps_[index].run()
                         : warps_[index].go_on_from(index + 1 < swept ? sweep_.earlier_side_exit : last_side_exit_);
      if (outcome == Outcome::at_syncthreads) {
        synchronizing |= warp;
      } else if (outcome == Outcome::finished) {
        finished |= warp;
      } else if (outcome == Outcome::paused) {
        paused = true;
      } else if (outcome == Outcome::at_barrier) {
        arrive(index);
      } else if (outcome == Outcome::blocked) {
        ready_ &= ~warp;
        blocked_ |= warp;
      } else {
        rested |= warp;
        progress = std::max(progress, outcome == Outcome::polling ? Progress::polling : Progress::gave_way);
      }
    }
    live_ &= ~finished;
    ready_ &= ~finished;
    if (live_ == 0) break;
    if (synchronizing != 0) state_.flush_deferred();
    if (synchronizing == live_ && barriers_[0].arrived == 0) {  // the usual round needs no bookkeeping
      if (observer_ != nullptr) observer_->barrier_passed(state_, 0, live_, true);
      if (!may_sweep_ || !can_sweep()) continue;
      together_ = warps_[0].entry();
      if (const auto end = sweep()) return *end;
      together_ = {};
      continue;
    }

    ready_ &= ~synchronizing;
    barriers_[0].waiting |= synchronizing;
    barriers_[0].arrived += uint32_t(std::popcount(synchronizing));
    for (Barrier& barrier : std::span(barriers_).first(uses_named_barriers_ ? barriers_.size() : 1))
      release_if_complete(barrier);
    if (paused && rested == 0 && grid_->has_batches()) return Progress::paused;
  }
  return live_ == 0 ? Progress::finished : progress;
}

void Block::wake() { ready_ |= std::exchange(blocked_, 0); }

void Block::arrive(unsigned index) {
  Warp& warp = warps_[index];
  const Arrival arrival = warp.arrival();
  if (arrival.threads % isa::warp_size != 0) isa::raise({isa::FaultKind::illegal_instruction});
  uses_named_barriers_ = uses_named_barriers_ || arrival.barrier != 0;
  Barrier& barrier = barriers_[arrival.barrier];
  ++barrier.arrived;
  barrier.expected = arrival.threads / isa::warp_size;
  barrier.votes += arrival.votes;
  barrier.true_votes += arrival.true_votes;
  if (arrival.waits) {
    barrier.waiting |= WarpSet{1} << index;
    barrier.parked |= WarpSet{1} << index;
    ready_ &= ~barrier.waiting;
  } else {
    warp.pass_barrier(0, 0);
  }
  release_if_complete(barrier);
}

void Block::release_if_complete(Barrier& barrier) {
  const uint32_t expected = barrier.expected != 0 ? barrier.expected : uint32_t(std::popcount(live_));
  // Exited warps leave even a count that the instruction names.
  const bool only_exited_missing = barrier.waiting == live_ && expected <= warp_count_;
  if (barrier.arrived < expected && !only_exited_missing) return;
  state_.flush_deferred();
  isa::for_each_lane(barrier.parked,
                     [&](unsigned index) { warps_[index].pass_barrier(barrier.votes, barrier.true_votes); });
  if (observer_ != nullptr)
    observer_->barrier_passed(state_, uint32_t(&barrier - barriers_.data()), barrier.waiting, barrier.waiting == live_);
  ready_ |= barrier.waiting;
  barrier = {};
}

}  // namespace drywarp::machine
