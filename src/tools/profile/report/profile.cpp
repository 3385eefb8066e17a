#include "profile/report/profile.h"

#include <algorithm>
#include <map>

namespace drywarp::profile {
namespace {

enum class Likeness : uint8_t { counts, shape, kernel };

std::vector<Row> group(const std::vector<LaunchResult>& launches, Likeness likeness) {
  using Key = std::tuple<std::string_view, std::string_view, std::array<uint32_t, 3>, std::array<uint32_t, 3>, uint32_t,
                         decltype(Counters::traffic), double, bool, size_t>;
  std::map<Key, size_t> indices;
  std::vector<Row> rows;
  for (const LaunchResult& launch : launches) {
    const bool by_shape = likeness <= Likeness::shape, by_counts = likeness == Likeness::counts;
    const Key key{launch.program,
                  launch.symbol,
                  by_shape ? launch.grid : decltype(launch.grid){},
                  by_shape ? launch.block : decltype(launch.block){},
                  by_shape ? launch.occupancy.dynamic_shared : 0,
                  by_counts ? launch.counters.traffic : decltype(Counters::traffic){},
                  by_counts ? launch.counters[Counter::instructions] : 0,
                  by_counts && launch.timing.bottleneck == Resource::link,
                  by_counts ? launch.caveats.size() : 0};
    const auto [entry, is_new] = indices.emplace(key, rows.size());
    if (is_new) rows.push_back({&launch});
    Row& row = rows[entry->second];
    if (launch.timing.nanoseconds > row.slowest->timing.nanoseconds) row.slowest = &launch;
    ++row.count;
    row.nanoseconds += launch.timing.nanoseconds;
  }
  return rows;
}

}  // namespace

std::vector<const Metric*> Profile::metrics() const {
  return chosen_metrics.empty() ? choose_metrics("all") : chosen_metrics;
}

std::vector<Row> Profile::rows(size_t most) const {
  std::vector<Row> rows;
  for (const Likeness likeness : {Likeness::counts, Likeness::shape, Likeness::kernel}) {
    rows = group(launches, likeness);
    if (rows.size() <= most) return rows;
  }
  std::ranges::sort(rows, std::greater(), &Row::nanoseconds);
  rows.resize(most);
  std::ranges::sort(rows, {}, &Row::slowest);
  return rows;
}

uint64_t Profile::launch_count() const {
  uint64_t count = launches.size();
  for (const UnlistedLaunches& more : unlisted) count += more.count;
  return count;
}

std::vector<const Span*> Profile::spans_by_launch() const {
  std::map<std::pair<int, uint64_t>, const Span*> by_id;
  for (const Span& span : spans) {
    if (span.activity == SpanKind::kernel) by_id[{span.process, span.launch}] = &span;
  }
  std::vector<const Span*> found;
  found.reserve(launches.size());
  for (const LaunchResult& launch : launches) found.push_back(by_id[{launch.process, launch.id}]);
  return found;
}

std::vector<Line> lines_of(const LaunchResult& launch) {
  std::vector<Line> lines;
  for (const Place& place : launch.places) {
    if (lines.empty() || lines.back().source != place.source) lines.push_back({place.source, {}, {&place, 0}});
    Line& line = lines.back();
    line.counters.add(place.counters);
    line.counters.threads = place.line_threads;
    line.places = {line.places.data(), line.places.size() + 1};
  }
  return lines;
}

}  // namespace drywarp::profile
