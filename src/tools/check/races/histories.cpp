#include "check/races/histories.h"

namespace drywarp::check {

void Histories::start_cluster() {
  for (std::deque<Event>& events : events_) events.clear();
}

void Histories::note(const isa::Warp& warp, SiteId site) {
  constexpr size_t most_events = 12;
  std::deque<Event>& events = events_[context_.index_of(warp)];
  if (!events.empty() && events.back().site == site) events.pop_back();  // of a loop, only the latest round
  if (events.size() == most_events) events.pop_front();
  events.push_back({site, ordering_.next_epoch(warp)});
}

void Histories::add_to(Finding& finding, const Party& earlier, const Party& later) const {
  if (events_.empty() || !context_.index_of(earlier.who)) return;
  for (const Party* party : {&earlier, &later}) {
    std::vector<Place>& history = finding.histories.emplace_back();
    const std::deque<Event>& events = events_[*context_.index_of(party->who)];
    for (const Event& event : events) history.push_back(context_.sites.place(event.site, ""));
    const auto next = std::ranges::upper_bound(events, party->who.epoch, {}, &Event::epoch);
    history.insert(history.begin() + (next - events.begin()), party->place());
  }
}

}  // namespace drywarp::check
