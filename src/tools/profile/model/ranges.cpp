#include "profile/model/ranges.h"

#include <algorithm>
#include <utility>

namespace drywarp::profile {

uint64_t OpenRanges::open(std::string name, bool is_pushed) {
  ranges_[++last_id_] = {std::move(name), is_pushed ? std::optional(std::this_thread::get_id()) : std::nullopt};
  return last_id_;
}

void OpenRanges::close(uint64_t id) {
  const auto range = ranges_.extract(id);
  if (!range || !range.mapped().first) return;
  const TimelineItem::Pointer item = join(range.mapped());
  item->device = range.mapped().first->device;
  item->span = Span{.activity = SpanKind::range, .kernel = range.mapped().name, .stream = stream_of_ranges};
  item->shown_from = range.mapped().first;
}

void OpenRanges::add(const TaskItems& task) {
  constexpr size_t most_ends = 1024;
  for (auto& [id, range] : ranges_) {
    if (!range.holds_caller()) continue;
    if (!range.first) range.first = task.work;
    if (range.ends.size() == most_ends) range.ends = {join(range)};
    range.ends.push_back(task.end);
  }
}

bool OpenRanges::is_within(const std::string& name) const {
  return std::ranges::any_of(
      ranges_, [&](const auto& entry) { return entry.second.name == name && entry.second.holds_caller(); });
}

TimelineItem::Pointer OpenRanges::join(Range& range) {
  TimelineItem::Pointer item = timeline_.add(std::exchange(range.ends, {}));
  item->is_known = true;
  return item;
}

}  // namespace drywarp::profile
