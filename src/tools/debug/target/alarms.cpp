#include "debug_target/alarms.h"

#include "debug_target/inspector.h"
#include "support/error.h"

namespace drywarp::debug {

bool AlarmGoal::traces(uint64_t cluster) const {
  const auto has_watch = [&](const Alarms::Watch& watch) {
    return is_shared(watch.range.address) && subject_.cluster_of(watch.range.block) == cluster;
  };
  return std::ranges::any_of(alarms_.watches, has_watch) ||
         (alarms_.catches_findings && std::ranges::count(subject_.findings, cluster, &Subject::Finding::cluster) != 0);
}

bool AlarmGoal::watches(const Range& written) const {
  return std::ranges::any_of(alarms_.watches, [&](const Alarms::Watch& each) { return overlap(each.range, written); });
}

void AlarmGoal::joins(const Trace& trace) {
  watched_.clear();
  for (const Alarms::Watch& watch : alarms_.watches) watched_.push_back({read_range(subject_, &trace, watch.range)});
  note_writes(trace);
}

void AlarmGoal::note_writes(const Trace& trace) {
  for (size_t index = 0; index < watched_.size(); ++index) {
    for (const Touch& touch : trace.writes()) {
      if (!overlap(touch.range, alarms_.watches[index].range)) continue;
      const Trace::Event& event = trace.event();
      watched_[index].writer = {
          {.thread = thread_of(*event.warp, touch.lane), .writer = Position::running(trace).stack()}, trace.moment()};
    }
  }
}

// An operation in flight takes effect long after its instruction, so memory is compared at every event.
std::optional<AlarmGoal::Hit> AlarmGoal::test_watches(const Trace& trace) {
  std::optional<Hit> hit;
  for (size_t index = 0; index < watched_.size(); ++index) {
    Watched& watched = watched_[index];
    Bytes value = read_range(subject_, &trace, alarms_.watches[index].range);
    if (value == watched.value) continue;
    if (!hit && !value.empty() && !watched.value.empty()) {
      hit = watched.writer.value_or(Hit{{.thread = trace.event().first_thread()}, trace.moment()});
      hit->stop.reason = Stop::Reason::watchpoint;
      hit->stop.numbers = {alarms_.watches[index].number};
      hit->stop.before = watched.value;
      hit->stop.after = value;
    }
    watched.value = std::move(value);
  }
  note_writes(trace);
  return hit;
}

std::optional<Stop> AlarmGoal::test_breaks(const Trace& trace, isa::Mask lanes) const {
  std::optional<Stop> stop;
  for (const Alarms::Break& each : alarms_.breaks) {
    if (each.pc != trace.event().site->pc) continue;
    for (isa::Mask left = lanes; left != 0; left &= left - 1) {
      const unsigned lane = isa::first_lane(left);
      std::string trouble;
      try {
        if (evaluate(each.condition, Inspector(subject_, Position::running(trace), lane)) == 0) continue;
      } catch (const Error& error) {
        trouble = error.what();
      }
      if (!stop) stop = {Stop::Reason::breakpoint, thread_of(*trace.event().warp, lane), {}, std::move(trouble)};
      stop->numbers.push_back(each.number);
      break;
    }
  }
  return stop;
}

std::optional<Stop> AlarmGoal::test_findings(const Trace& trace) const {
  std::optional<Stop> stop;
  const Trace::Event& event = trace.event();
  for (const Subject::Finding& finding : subject_.findings) {
    if (finding.cluster != trace.first() || finding.statement != event.statements) continue;
    if (stop) {
      stop->message += '\n' + finding.message;
      continue;
    }
    stop = {Stop::Reason::finding, event.first_thread(), {}, finding.message};
    if (finding.thread && event.includes({stop->thread.block, *finding.thread})) stop->thread.index = *finding.thread;
  }
  return stop;
}

std::optional<AlarmGoal::Hit> AlarmGoal::test(const Trace& trace, isa::Mask lanes) {
  const Trace::Event& event = trace.event();
  std::optional<Stop> stop;
  if (event.is_statement()) {
    if (alarms_.catches_findings) stop = test_findings(trace);
    if (!stop) stop = test_breaks(trace, lanes);
  } else if (event.site->kind == Site::Kind::brkpt) {
    stop = {Stop::Reason::brkpt, event.first_thread()};
  } else if (event.site->kind == Site::Kind::nan && alarms_.catches_nan) {
    stop = {Stop::Reason::nan, event.first_thread(), {}, std::string(event.site->subject().spelling)};
  }
  std::optional<Hit> hit = test_watches(trace);
  if (hit && stop) std::ranges::copy(stop->numbers, std::back_inserter(hit->stop.numbers));
  if (!hit && stop) hit = {std::move(*stop), trace.moment()};
  return hit;
}

}  // namespace drywarp::debug
