#include "debug_target/replay.h"

#include <fmt/core.h>

#include "check/checker.h"
#include "isa/memory/address.h"

namespace drywarp::debug {
namespace {

// Calls `visit` with the global memory that a probe's subject writes, in as few pieces as it quickly can.
void for_each_global_write(const Site& site, const isa::Operation& subject, const isa::Warp& warp, isa::Mask active,
                           const auto& visit) {
  Range run;
  const auto add = [&](isa::Stretch stretch) {
    if (!is_global(stretch.address)) return;
    if (stretch.address != run.address + run.size) {
      if (run.size != 0) visit(run);
      run = {stretch.address};
    }
    run.size += stretch.size;
  };
  for (const isa::Access& access : site.accesses()) {
    if (!access.writes || !access.may_be_global()) continue;
    if (access.footprint == nullptr && (active & access.lanes) == isa::all_lanes &&
        isa::steps_by(subject.source<uint64_t>(warp, access.address), access.size)) {
      add({0, isa::lane_address(subject, warp, access.address, access.space, 0), access.size * isa::warp_size});
    } else {
      isa::for_each_stretch(access, subject, warp, active, add);
    }
  }
  if (run.size != 0) visit(run);
}

class CheckedRun final : public Segment {
 public:
  using Segment::Segment;

  void run_all(Journal& journal, const std::function<bool()>& is_interrupted) {
    is_interrupted_ = &is_interrupted;
    for (uint64_t cluster = 0; cluster < subject().clusters(); cluster = end()) {
      statements_ = 0;
      if (run(cluster, journal) != End::finished) return;
    }
  }

  void note(const check::Finding& finding) {
    std::string message = fmt::format("{}: {}", name_of(finding.kind), finding.message);
    std::optional<uint32_t> thread;
    for (const check::Place& place : finding.places) {
      if (place.thread && *place.thread / isa::warp_size == warp_) thread = place.thread;
      if (!place.lines.empty())
        message += fmt::format("\n  --> {}:{}   {}", place.lines[0].file, place.lines[0].line, place.role);
    }
    if (!finding.help.empty()) message += "\n  help: " + finding.help;
    subject().findings.push_back({first(), std::max<uint64_t>(statements_, 1), thread, std::move(message)});
  }

 private:
  void turn_begins() override {
    if ((*is_interrupted_)()) abandon();
  }

  void visit(const Site& site, const isa::Operation& operation, isa::Warp& warp, isa::Mask active) override {
    if (site.kind == Site::Kind::statement) ++statements_;
    warp_ = warp.index;
    subject_operation_ = site.subject_of(operation);
    for_each_global_write(site, subject_operation_, warp, active,
                          [&](const Range& range) { save(range.address, range.size); });
  }

  const std::function<bool()>* is_interrupted_ = nullptr;
  uint64_t statements_ = 0;
  uint32_t warp_ = 0;
  isa::Operation subject_operation_;  // a fault points to it
};

class TickGoal final : public Goal {
 public:
  explicit TickGoal(Moment moment) : moment_(moment) {}
  bool traces(uint64_t cluster) const override { return cluster >= moment_.cluster; }
  bool stops_at(const Trace& trace) override { return trace.moment() >= moment_; }

 private:
  Moment moment_;
};

}  // namespace

class Replay::Scout final : public Segment {
 public:
  using Segment::Segment;

  // False if a trace must take its place.
  bool explore(uint64_t first, Journal& journal, const Goal& goal) {
    goal_ = &goal;
    return run(first, journal) == End::finished;
  }

 private:
  void turn_begins() override {
    if (goal_->traces(end() - 1)) abandon();
  }

  void visit(const Site& site, const isa::Operation& operation, isa::Warp& warp, isa::Mask active) override {
    if (site.kind != Site::Kind::instruction) {
      if (goal_->heeds_alarms()) abandon();
      return;
    }
    subject_operation_ = site.subject_of(operation);
    for_each_global_write(site, subject_operation_, warp, active, [&](const Range& range) {
      if (goal_->watches(range)) abandon();
      save(range.address, range.size);
    });
  }

  const Goal* goal_ = nullptr;
  isa::Operation subject_operation_;  // a fault points to it
};

Replay::Replay(Subject& subject, uint64_t cluster) : subject_(subject), cluster_(cluster) {}
Replay::~Replay() = default;

Replay::Outcome Replay::run(Goal& goal, uint64_t limit) {
  using Clock = std::chrono::steady_clock;
  bool has_scout = false;  // for the alarms as they are now
  while (trace_ || cluster_ < subject_.segment_of(limit)) {
    const Clock::time_point began = Clock::now();
    if (!trace_ && !goal.traces(cluster_)) {
      if (!std::exchange(has_scout, true)) {
        machine::Kernel& kernel = subject_.forms.scout(subject_.info.kernel);
        if (!scout_ || &scout_->grid().kernel() != &kernel)
          scout_ = std::make_unique<Scout>(subject_, kernel, subject_.compiling);
      }
      if (scout_->explore(cluster_, pending_, goal) && scout_->end() <= limit) {
        commit_segment(scout_->end(), Clock::now() - began);
        continue;
      }
      undo_segment();
      if (scout_->end() > limit) break;
    }
    if (!trace_) trace_ = std::make_unique<Trace>(subject_, cluster_, pending_);
    const std::optional<Segment::End> end = trace_->resume(goal);
    if (end != Segment::End::finished) return end ? Outcome::failed : Outcome::stopped;
    if (trace_->end() > limit) {
      undo_segment();
      break;
    }
    commit_segment(trace_->end(), Clock::now() - began);
  }
  return Outcome::reached_limit;
}

void Replay::undo_segment() {
  trace_.reset();
  std::exchange(pending_, {}).swap(subject_.space);
}

// The number of checkpoints is bounded, and with it how often one byte can be kept.
void Replay::commit_segment(uint64_t end, std::chrono::nanoseconds cost) {
  constexpr std::chrono::milliseconds least_cost{10};
  constexpr size_t most_checkpoints = 32;
  trace_.reset();
  if (checkpoints_.empty() || checkpoints_.back().cost >= least_cost) checkpoints_.push_back({cluster_});
  checkpoints_.back().cost += cost;
  checkpoints_.back().journal.absorb(pending_);
  cluster_ = end;
  if (checkpoints_.size() <= most_checkpoints) return;
  auto cheapest = checkpoints_.begin();
  for (auto pair = cheapest; pair + 2 != checkpoints_.end(); ++pair) {
    if (pair[0].cost + pair[1].cost < cheapest[0].cost + cheapest[1].cost) cheapest = pair;
  }
  cheapest->cost += cheapest[1].cost;
  cheapest->journal.absorb(cheapest[1].journal);
  checkpoints_.erase(cheapest + 1);
}

void Replay::rewind(uint64_t cluster) {
  undo_segment();
  for (; cluster_ > cluster && !checkpoints_.empty(); checkpoints_.pop_back()) {
    checkpoints_.back().journal.swap(subject_.space);
    cluster_ = checkpoints_.back().cluster;
  }
}

void Replay::seek(Moment moment) {
  if (moment == this->moment()) return;
  if (moment < this->moment()) rewind(moment.cluster);
  TickGoal goal(moment);
  run(goal, subject_.clusters());
}

void Replay::rest() {
  trace_.reset();
  scout_.reset();
}

void check_in_advance(Subject& subject,
                      const std::function<std::shared_ptr<machine::GridObserver>(machine::Kernel&)>& observe,
                      const std::function<bool()>& is_interrupted) {
  machine::Kernel& kernel = subject.forms.checked(subject.info.kernel);
  Journal journal;
  subject.launch.observer = observe(kernel);
  CheckedRun run(subject, kernel, subject.compiling, subject.launch.observer);
  check::listen_to(*subject.launch.observer, std::bind_front(&CheckedRun::note, &run));
  run.run_all(journal, is_interrupted);
  journal.swap(subject.space);
}

}  // namespace drywarp::debug
