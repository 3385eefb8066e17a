// Runs a warp's paths, always the earliest one that can move, a step at a time.
#include <utility>

#include "machine/execution/warp.h"

namespace drywarp::machine {
namespace {

// How often a loop that does not poll gives way to other warps before it also does to its own warp's lanes, which then
// run ahead and may never rejoin it.
constexpr uint32_t max_turns_kept = 1024;

}  // namespace

Outcome Warp::run_slowly(bool handed_back) {
  has_interpreted_ = true;
  while (true) {
    if (is_compiled()) {
      const SideExit::Kind kind = come_to(run_compiled_code());
      if (kind == SideExit::Kind::barrier) return Outcome::at_syncthreads;
      if (kind == SideExit::Kind::finished) return Outcome::finished;
      if (kind == SideExit::Kind::pause) return Outcome::paused;
      if (kind == SideExit::Kind::vote) return Outcome::at_barrier;
      handed_back = kind == SideExit::Kind::interpret;
      continue;
    }
    if (handed_back && call_or_return_directly()) continue;
    if (handed_back) leave_compiled_code();
    while (meet()) {
    }
    const std::optional<Path> path = take_earliest();
    if (!path) return idle_outcome();
    // Code that has just handed a step back would only do so again.
    if (!std::exchange(handed_back, false) && enter_compiled_code(*path)) continue;
    if (const auto outcome = follow(*path)) return *outcome;
  }
}

Outcome Warp::idle_outcome() {
  if (paths_.empty()) return Outcome::finished;
  bool gave_way = false;
  for (Path& path : paths_) {
    if (path.wait != Path::Wait::turn) continue;
    path.wait = Path::Wait::none;
    gave_way = true;
  }
  if (gave_way) return Outcome::polling;

  const auto barrier_of = [this](const Path& path) {
    return path.next_step().operation.source<uint32_t>(view_of(*path.frame), 0)[isa::first_lane(path.lanes)];
  };
  const auto at_barrier = [&](const Path& path) {
    return path.wait == Path::Wait::barrier && barrier_of(path) == barrier_of(paths_[0]);
  };
  return std::ranges::all_of(paths_, at_barrier) ? Outcome::at_barrier : Outcome::blocked;
}

isa::Mask Warp::guarded_lanes(const Path& path, const Step& step) const {
  if (!step.guarded) return path.lanes;
  return path.lanes &
         (*reinterpret_cast<const isa::Mask*>(path.frame->registers.data() + step.guard) ^ step.guard_flip);
}

// Runs a path until another may be earlier. Returns an outcome if the whole warp must stop.
std::optional<Outcome> Warp::follow(Path path) {
  switch_to(*path.frame);
  Routine& routine = *path.frame->routine;
  const Step* const steps = context_.steps;
  const uint32_t limit = next_waiting_step(*path.frame);
  while (true) {
    if (watch_) [[unlikely]]
      keep_watch(path);
    const uint32_t first = path.step;
    for (; steps[path.step].action <= Action::converge; ++path.step) {
      const Step& step = steps[path.step];
      const isa::Mask active = guarded_lanes(path, step);
      if (active == 0) continue;
      if (step.action == Action::converge && (named_lanes(path, active) & ~path.lanes) != 0) {
        add_path({path.frame, path.step + 1, path.lanes & ~active});
        add_path({path.frame, path.step, active, Path::Wait::lanes});
        return std::nullopt;
      }
      context_.latest_access = path.step;
      step.operation.run(step.operation, context_.warp, active);
    }

    if (!routine.has_reached(path.step)) [[unlikely]]
      routine.note_reached(path.step);
    hotness_->steps_left -= int32_t(path.step - first + 1);
    if (hotness_->steps_left < 0) sample(Stage::interpreter);

    const Step& step = steps[path.step];
    const isa::Mask active = guarded_lanes(path, step);
    switch (step.action) {
      case Action::branch:
        if (active != 0 && active != path.lanes) {
          add_path({path.frame, step.next[0], active});
          add_path({path.frame, step.next[1], path.lanes & ~active});
          return std::nullopt;
        }
        path.step = step.next[active == 0 ? 1 : 0];
        break;
      case Action::repeat:
        path.step = step.next[0];
        context_.budget -= step.round_price;
        if (context_.budget <= 0) return give_way(path, step);
        if (step.rounds_in_turn != 0 && (context_.budget & (step.rounds_in_turn - 1)) == 0) {
          add_path(path);
          return Outcome::paused;
        }
        // Lanes that have given way wait at a header too. To join them here would part the two engines' schedules.
        if (grid_->code_for(routine) == nullptr || std::ranges::count(paths_, Path::Wait::turn, &Path::wait) != 0)
          break;
        add_path(path);  // a loop's header is an entry of the compiled code
        return std::nullopt;
      case Action::exit:
        retire(*path.frame, active);
        add_path({path.frame, step.next[0], path.lanes & ~active});
        return std::nullopt;
      case Action::branch_by_table: branch_by_table(path); return std::nullopt;
      case Action::call: call(path); return std::nullopt;
      case Action::return_to_caller: add_path(return_to_caller(path)); return std::nullopt;
      case Action::move_stack_top: move_stack_top(path); return std::nullopt;
      case Action::cluster_arrive:
        cluster_arrivals_ |= path.lanes;
        add_path({path.frame, step.next[0], path.lanes});
        return std::nullopt;
      case Action::cluster_wait:
        add_path({path.frame, step.next[0], path.lanes & ~cluster_arrivals_});
        add_path({path.frame, path.step, path.lanes & cluster_arrivals_, Path::Wait::cluster});
        return std::nullopt;
      default: add_path({path.frame, path.step, path.lanes, Path::Wait::barrier}); return std::nullopt;
    }
    if (path.step >= limit) {
      add_path(path);
      return std::nullopt;
    }
  }
}

std::optional<Outcome> Warp::give_way(Path path, const Step& latch) {
  context_.budget = loop_budget;
  if (latch.round_price == ordinary_round && ++turns_kept_ % max_turns_kept != 0) {
    add_path(path);
    return Outcome::gave_way;
  }
  path.wait = Path::Wait::turn;
  add_path(path);
  return std::nullopt;
}

void Warp::keep_watch(const Path& path) {
  const isa::WaitPart part = path.frame->routine->wait_part(path.step);
  if (part == isa::WaitPart::none) return watch_.reset();
  if (part != isa::WaitPart::latch) return;
  watch_->twice |= watch_->once & path.lanes;
  watch_->once |= path.lanes;
}

Verdict Warp::verdict() const {
  if (!watch_) return Verdict::moves;
  const auto is_stuck = [&](const Path& path) {
    return path.wait > Path::Wait::turn || (path.lanes & ~watch_->twice) == 0;
  };
  return std::ranges::all_of(paths_, is_stuck) ? Verdict::stuck : Verdict::open;
}

void Warp::branch_by_table(const Path& path) {
  const isa::Operation& operation = path.next_step().operation;
  const std::vector<uint32_t>& targets = operation.instruction->targets;
  isa::for_each_lane(path.lanes, [&](unsigned lane) {
    const uint32_t index = operation.source<uint32_t>(context_.warp, 0)[lane];
    if (index >= targets.size()) isa::raise({isa::FaultKind::illegal_instruction, &operation, lane});
    add_path({path.frame, routine().code().blocks[targets[index]].first, isa::lane_bit(lane)});
  });
}

void Warp::retire(Frame& frame, isa::Mask lanes) {
  if (lanes == 0) return;
  watch_.reset();
  context_.warp.live &= ~lanes;
  for (Frame* call = &frame; call->caller != nullptr; call = call->caller) {
    call->lanes &= ~lanes;
    if (call->lanes == 0) spare_frames_.push_back(call);
  }
}

}  // namespace drywarp::machine
