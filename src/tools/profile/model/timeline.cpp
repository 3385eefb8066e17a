#include "profile/model/timeline.h"

#include <algorithm>
#include <cmath>
#include <queue>
#include <set>
#include <tuple>
#include <unordered_map>

namespace drywarp::profile {

class Timeline::Simulation {
 public:
  Simulation(const std::vector<TimelineItem::Pointer>& items, const std::map<EngineId, double>& busy_until) {
    std::unordered_map<const TimelineItem*, size_t> indices;
    for (const TimelineItem::Pointer& item : items) {
      indices.emplace(item.get(), states_.size());
      const auto floor = busy_until.find({item->device, item->engine});
      states_.push_back({item.get(), floor != busy_until.end() ? floor->second : 0, item->duration});
    }
    for (size_t index = 0; index < states_.size(); ++index) {
      State& state = states_[index];
      if (!state.item->is_known) continue;
      const auto wait_for = [&](const TimelineItem& other, double TimelineItem::* moment,
                                std::vector<size_t> State::* list) {
        if (other.is_placed) {
          state.ready = std::max(state.ready, other.*moment);
        } else {
          ++state.waits_for;
          (states_[indices.at(&other)].*list).push_back(index);
        }
      };
      for (const TimelineItem::Pointer& other : state.item->after) wait_for(*other, &TimelineItem::end, &State::at_end);
      if (const TimelineItem::Pointer& other = state.item->after_start_of; other && other->is_known)
        wait_for(*other, &TimelineItem::start, &State::at_start);
      if (state.waits_for == 0) arrivals_.emplace(state.ready, index);
    }
  }

  void run() {
    while (!arrivals_.empty() || !running_.empty()) {
      double next = arrivals_.empty() ? HUGE_VAL : arrivals_.top().first;
      for (const auto& [index, pace] : running_) next = std::min(next, now_ + states_[index].left / pace);
      for (const auto& [index, pace] : running_) {
        State& state = states_[index];
        if (now_ + state.left / pace > next) {
          state.left -= (next - now_) * pace;
        } else {
          queue_of(index).erase(turn_of(index));
          end(index, next);
        }
      }
      now_ = next;
      admit_arrivals();
      share_engines();
    }
  }

 private:
  // A card runs no more kernels at once.
  static constexpr size_t most_at_once = 128;

  struct State {
    TimelineItem* item;
    double ready;
    double left;
    size_t waits_for = 0;
    bool has_started = false;
    std::vector<size_t> at_start;
    std::vector<size_t> at_end;
  };
  using Turn = std::tuple<int, double, size_t>;
  using Arrival = std::pair<double, size_t>;

  Turn turn_of(size_t index) const { return {states_[index].item->priority, states_[index].ready, index}; }
  std::set<Turn>& queue_of(size_t index) { return queues_[{states_[index].item->device, states_[index].item->engine}]; }

  void admit_arrivals() {
    while (!arrivals_.empty() && arrivals_.top().first <= now_) {
      const size_t index = arrivals_.top().second;
      arrivals_.pop();
      if (states_[index].item->engine != CardEngine::none) {
        queue_of(index).insert(turn_of(index));
      } else {
        start(index);
        end(index, now_ + states_[index].left);
      }
    }
  }

  void share_engines() {
    running_.clear();
    for (const auto& [engine, queue] : queues_) {
      double free = 1;
      size_t served = 0;
      for (auto turn = queue.begin(); turn != queue.end() && free > 1e-9 && served < most_at_once; ++turn, ++served) {
        const size_t index = std::get<size_t>(*turn);
        const double share = states_[index].item->share;
        running_.emplace_back(index, share <= free ? 1 : free / share);
        free -= share;
        if (!states_[index].has_started) start(index);
      }
    }
  }

  void start(size_t index) {
    states_[index].has_started = true;
    release(states_[index].at_start, states_[index].item->start = now_);
  }

  void end(size_t index, double time) {
    states_[index].item->is_placed = true;
    release(states_[index].at_end, states_[index].item->end = time);
  }

  void release(const std::vector<size_t>& waiting, double time) {
    for (const size_t index : waiting) {
      State& state = states_[index];
      state.ready = std::max(state.ready, time);
      if (--state.waits_for == 0) arrivals_.emplace(state.ready, index);
    }
  }

  std::vector<State> states_;
  std::priority_queue<Arrival, std::vector<Arrival>, std::greater<>> arrivals_;
  std::map<EngineId, std::set<Turn>> queues_;
  std::vector<std::pair<size_t, double>> running_;  // with the pace of each
  double now_ = 0;
};

TimelineItem::Pointer Timeline::add(std::vector<TimelineItem::Pointer> after) {
  std::erase(after, nullptr);
  return unplaced_.emplace_back(std::make_shared<TimelineItem>(TimelineItem{std::move(after)}));
}

std::vector<Span> Timeline::place() {
  try_out();
  return keep_trial();
}

void Timeline::try_out() { Simulation(unplaced_, busy_until_).run(); }

bool Timeline::all_end_by(double time) const {
  return std::ranges::all_of(unplaced_,
                             [&](const TimelineItem::Pointer& item) { return item->is_placed && item->end <= time; });
}

void Timeline::drop_trial() {
  for (const TimelineItem::Pointer& item : unplaced_) item->is_placed = false;
}

std::vector<Span> Timeline::keep_trial() {
  std::vector<Span> spans;
  for (const TimelineItem::Pointer& item : unplaced_) {
    if (!item->is_placed) continue;
    item->after = {};
    item->after_start_of.reset();
    if (item->engine != CardEngine::none && item->share > 0.5) {
      double& until = busy_until_[{item->device, item->engine}];
      until = std::max(until, item->end);
    }
    if (!item->span) continue;
    Span& span = spans.emplace_back(std::move(*item->span));
    span.device = item->device;
    span.start = (item->shown_from ? item->shown_from : item)->start;
    span.end = item->end;
  }
  std::erase_if(unplaced_, [](const TimelineItem::Pointer& item) { return item->is_placed; });
  return spans;
}

}  // namespace drywarp::profile
