#include "debug_target/motions.h"

#include "debug_target/alarms.h"
#include "debug_target/inspector.h"
#include "isa/memory/address.h"
#include "support/error.h"

namespace drywarp::debug {
namespace {

using Motion = Resume::Motion;
using Reason = Stop::Reason;

// The line of each frame, the kernel's first.
using Lines = std::vector<uint32_t>;

Lines lines_of(Forms& forms, const Position& position) {
  Lines lines;
  const machine::Frame* frame = position.frame;
  const CallStack stack = position.stack();
  for (auto pc = stack.rbegin(); pc != stack.rend(); ++pc, frame = frame->caller) {
    const Statement* statement = forms.statement_at(*pc);
    const ptx::Function& function = frame->routine->function();
    if (statement == nullptr || statement->pc < make_pc(function.unit, function.body_position.line)) {
      lines.insert(lines.begin(), 0);  // it is in the prologue
    } else {
      lines.insert(lines.begin(), statement->lines.begin(), statement->lines.end());
    }
  }
  return lines;
}

// Those that `step` or `next` can tell apart.
Lines as_seen_by(const Resume& request, Lines lines) {
  if (request.motion == Motion::next && lines.size() > request.levels) lines.resize(request.levels);
  if (request.skips_system) std::erase_if(lines, [](uint32_t line) { return line % 2 != 0; });
  return lines;
}

// To come back to a line from one of its calls is not to begin it.
bool begins_line(const Lines& before, const Lines& now) { return std::ranges::mismatch(now, before).in1 != now.end(); }

Thread culprit_of(const Trace& trace) {
  const Trace::Event& event = trace.event();
  if (trace.failure()->kind == isa::FaultKind::deadlock ||
      trace.failure()->kind == isa::FaultKind::tensor_memory_leak) {
    const std::vector<Path> paths = list_paths(trace);
    if (!paths.empty()) return {paths[0].block, paths[0].warp * isa::warp_size + isa::first_lane(paths[0].lanes)};
  }
  const isa::Warp& warp = trace.running_warp().context().warp;
  if (trace.fault().operation != nullptr) return thread_of(warp, trace.fault().lane);
  // The processor names only the address.
  for (const isa::Access& access : event.site->accesses()) {
    for (isa::Mask left = access.footprint == nullptr ? event.active : 0; left != 0; left &= left - 1) {
      const unsigned lane = isa::first_lane(left);
      const uint64_t address = isa::lane_address(event.subject, warp, access.address, access.space, lane);
      const Range range = trace.locate(*warp.block, isa::to_generic({access.space, address}, warp.grid()), access.size);
      if ((is_global(range.address) || is_shared(range.address)) && read_range(trace.subject(), &trace, range).empty())
        return thread_of(warp, lane);
    }
  }
  return event.first_thread();
}

class ForwardGoal final : public AlarmGoal {
 public:
  ForwardGoal(const Replay& present, const Resume& request, const std::function<bool()>& is_interrupted)
      : AlarmGoal(present.subject(), request.alarms), request_(request), is_interrupted_(is_interrupted) {
    if (!follows_thread() || present.trace() == nullptr) return;
    const std::optional<Position> position = Position::of(*present.trace(), request.thread);
    has_exited_ = !position;
    if (!position) return;
    origin_ = as_seen_by(request, lines_of(present.subject().forms, *position));
    warp_ = &position->warp->context().warp;
  }

  bool traces(uint64_t cluster) const override {
    const bool wants_statement = follows_thread() || request_.motion == Motion::first_statement;
    return wants_statement || is_interrupted_() || AlarmGoal::traces(cluster);
  }

  void joins(const Trace& trace) override {
    AlarmGoal::joins(trace);
    if (trace.event().site != nullptr) return;
    has_exited_ = true;
    // The scout has given up somewhere in this segment, which an interrupt is to show.
    constexpr uint64_t ticks_to_catch_up = 1 << 20;
    if (is_interrupted_() && interruptible_from_.launch == 0)
      interruptible_from_ = {trace.moment().launch, trace.moment().cluster, ticks_to_catch_up};
  }

  bool stops_at(const Trace& trace) override {
    const Trace::Event& event = trace.event();
    const bool is_followed = follows_thread() && !has_exited_ && event.includes(request_.thread);
    const isa::Mask own_lane = is_followed ? isa::lane_bit(request_.thread.lane()) : 0;
    if (std::optional<Hit> hit = test(trace, follows_thread() ? own_lane : event.active)) return end(hit->stop);
    if (is_followed && has_arrived(trace)) return end({.thread = request_.thread, .after = returned_});
    if (is_interrupted_() && trace.moment() >= interruptible_from_)
      return end({Reason::interrupt, event.first_thread()});
    if (!event.is_statement()) return false;
    if (follows_thread() && (has_exited_ || (warp_->live >> request_.thread.lane() & 1) == 0))
      return end({Reason::thread_exited, event.first_thread()});
    return request_.motion == Motion::first_statement && end({Reason::arrived, event.first_thread()});
  }

  Stop stop;

 private:
  bool follows_thread() const { return request_.motion >= Motion::step && request_.motion <= Motion::finish; }

  bool end(Stop reached) {
    stop = std::move(reached);
    return true;
  }

  bool has_arrived(const Trace& trace) {
    const bool finishes = request_.motion == Motion::finish;
    if (!finishes && !trace.event().is_statement()) return false;
    const Position position = Position::running(trace);
    const Lines lines = lines_of(trace.subject().forms, position);
    if (!finishes) return begins_line(origin_, as_seen_by(request_, lines));
    const std::vector<ptx::Variable>& results = position.frame->routine->function().results;
    if (trace.event().site->subject().opcode == ptx::Opcode::ret && results.size() == 1) {
      const uint64_t address = isa::generic_window(ptx::Space::local) + position.frame->base + results[0].frame_offset;
      returned_ = Inspector(trace.subject(), position, request_.thread.lane()).try_to_read(address, results[0].size);
    }
    return lines.size() < request_.levels;
  }

  const Resume& request_;
  const std::function<bool()>& is_interrupted_;
  Lines origin_;
  const isa::Warp* warp_ = nullptr;  // the followed thread's, until its segment ends
  bool has_exited_ = true;
  Bytes returned_;
  Moment interruptible_from_;
};

class LastHitGoal final : public AlarmGoal {
 public:
  LastHitGoal(const Subject& subject, const Alarms& alarms, Moment now) : AlarmGoal(subject, alarms), now_(now) {}

  bool traces(uint64_t cluster) const override { return cluster >= now_.cluster || AlarmGoal::traces(cluster); }
  bool stops_at(const Trace& trace) override {
    if (std::optional<Hit> hit = test(trace, trace.event().active); hit && hit->cause < now_) last = std::move(hit);
    return trace.moment() >= now_;
  }

  std::optional<Hit> last;

 private:
  Moment now_;
};

class ScanGoal final : public Goal {
 public:
  explicit ScanGoal(std::function<bool(const Trace&)> visit) : visit_(std::move(visit)) {}
  bool traces(uint64_t /*cluster*/) const override { return true; }
  bool stops_at(const Trace& trace) override { return visit_(trace); }

 private:
  std::function<bool(const Trace&)> visit_;
};

}  // namespace

std::optional<Stop> Motions::resume(const Resume& request) {
  Subject& subject = present_.subject();
  subject.forms.set_alarms(request.alarms);
  if (request.is_backward) return request.motion == Motion::continue_ ? continue_back(request) : step_back(request);
  if (present_.cluster() == subject.clusters() || (present_.trace() != nullptr && present_.trace()->failure()))
    return std::nullopt;
  std::optional<Stop> stop = go_forward(request, subject.clusters());
  if (!stop && request.motion > Motion::first_statement) stop = {Reason::launch_ended, request.thread};
  return stop;
}

std::optional<Stop> Motions::go_forward(const Resume& request, uint64_t limit) {
  ForwardGoal goal(present_, request, is_interrupted_);
  switch (present_.run(goal, limit)) {
    case Replay::Outcome::stopped: return goal.stop;
    case Replay::Outcome::failed:
      return Stop{Reason::fault, culprit_of(*present_.trace()), {}, present_.trace()->failure()->message};
    default: return std::nullopt;
  }
}

void Motions::scan(Thread thread, const std::function<bool(const Trace&)>& visit) {
  const Subject& subject = present_.subject();
  const uint64_t segment = subject.segment_of(subject.cluster_of(thread.block));
  ScanGoal goal(
      [&](const Trace& trace) { return is_interrupted_() || (trace.event().is_statement() && visit(trace)); });
  Detour(history_, subject.info.id, segment).run(goal, subject.end_of(segment));
  if (is_interrupted_()) throw Error("Quit");
}

Stop Motions::step_back(const Resume& request) {
  const Moment now = present_.moment();
  std::optional<Moment> first, latest;
  Lines before;
  scan(request.thread, [&](const Trace& trace) {
    if (trace.moment() >= now) return true;
    if (!trace.event().includes(request.thread)) return false;
    const Lines all = lines_of(trace.subject().forms, Position::running(trace));
    Lines lines = as_seen_by(request, all);
    if (!first) first = trace.moment();
    if (begins_line(before, lines) && (request.motion != Motion::finish || all.size() < request.levels))
      latest = trace.moment();
    before = std::move(lines);
    return false;
  });
  if (first) present_.seek(latest.value_or(*first));
  return {latest ? Reason::arrived : Reason::no_history, request.thread};
}

// It looks ever further back, since a near hit is likely and a scan takes as long as running.
Stop Motions::continue_back(const Resume& request) {
  const Subject& subject = present_.subject();
  const Moment now = present_.moment();
  uint64_t end = present_.trace() != nullptr ? subject.end_of(now.cluster) : now.cluster;
  for (uint64_t length = 1; end != 0; length *= 4) {
    if (is_interrupted_()) throw Error("Quit");
    const uint64_t start = subject.segment_of(end - std::min(end, length));
    LastHitGoal goal(subject, request.alarms, now);
    Detour(history_, now.launch, start).run(goal, end);
    end = start;
    if (!goal.last) continue;
    present_.seek(goal.last->cause);
    std::swap(goal.last->stop.before, goal.last->stop.after);
    return goal.last->stop;
  }
  return go_to_start();
}

Stop Motions::go_to_start() {
  present_.rewind(0);
  Stop stop = go_forward({.motion = Motion::first_statement}, present_.subject().clusters())
                  .value_or(Stop{Reason::launch_ended});
  if (stop.reason == Reason::arrived) stop.reason = Reason::no_history;
  return stop;
}

Stop Motions::focus(const Focus& request) {
  Subject& subject = present_.subject();
  const Trace* trace = present_.trace();
  Stop arrival{Reason::arrived, request.to};
  const auto position_of = [&](Thread thread) {
    return trace != nullptr ? Position::of(*trace, thread) : std::nullopt;
  };
  const std::optional<Position> from = position_of(request.from), to = position_of(request.to);
  if (to && (request.prefers_present || (from && (from->warp == to->warp || from->pc == to->pc)))) return arrival;

  const Statement* statement = from ? subject.forms.statement_at(from->pc) : nullptr;
  const auto is_there = [&](const Trace& at) { return statement != nullptr && at.event().site->pc == statement->pc; };
  uint64_t visits = 0;
  const Moment now = present_.moment();
  if (from) {
    scan(request.from, [&](const Trace& at) {
      if (at.moment() <= now && at.event().includes(request.from) && is_there(at)) ++visits;
      return at.moment() >= now;
    });
  }

  const uint64_t cluster = subject.cluster_of(request.to.block);
  if (subject.segment_of(cluster) > present_.cluster()) {
    subject.forms.set_alarms({});
    for (std::optional<Stop> stop; (stop = go_forward({}, cluster));) {
      if (stop->reason != Reason::brkpt) return *stop;
    }
  }
  std::optional<Moment> match, last;
  try {
    scan(request.to, [&](const Trace& at) {
      if (!at.event().includes(request.to)) return false;
      last = at.moment();
      if (!is_there(at)) return false;
      match = last;
      return visits-- <= 1;
    });
  } catch (const Error&) {
    present_.seek(now);
    throw;
  }
  present_.seek(match ? *match : last && !to ? *last : now);
  if (!to && !last) throw Error("That thread runs no line of the kernel.");
  return arrival;
}

}  // namespace drywarp::debug
