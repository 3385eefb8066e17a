#include "profile/report/profile.h"

#include <algorithm>
#include <map>

#include "support/demangle.h"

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

std::vector<SpanTotal> Profile::totals(const std::function<std::string(const Span&)>& name_of) const {
  std::map<std::string, size_t> indices;
  std::vector<SpanTotal> all;
  for (const Span& span : spans) {
    const std::string name = name_of(span);
    if (name.empty()) continue;
    const auto [entry, is_new] = indices.emplace(name, all.size());
    SpanTotal& total = is_new ? all.emplace_back(SpanTotal{name}) : all[entry->second];
    total.all_nanoseconds += total.nanoseconds.emplace_back(span.end - span.start);
    ++total.count;
    total.all_bytes += total.bytes.emplace_back(double(span.bytes));
  }
  for (SpanTotal& total : all) {
    std::ranges::sort(total.nanoseconds);
    std::ranges::sort(total.bytes);
  }
  std::ranges::stable_sort(all, std::greater(), &SpanTotal::all_nanoseconds);
  return all;
}

std::vector<SpanTotal> Profile::kernel_totals() const {
  std::vector<SpanTotal> all;
  std::map<std::string, size_t> by_symbol, by_name;
  for (const LaunchResult& launch : launches) {
    const auto [entry, is_new] = by_symbol.emplace(launch.symbol, all.size());
    SpanTotal& total = is_new ? all.emplace_back(SpanTotal{demangle(launch.symbol)}) : all[entry->second];
    by_name.emplace(launch.kernel, entry->second);
    ++total.count;
    total.all_nanoseconds += total.nanoseconds.emplace_back(launch.timing.nanoseconds);
  }
  for (const UnlistedLaunches& more : unlisted) {
    if (!by_name.contains(more.kernel)) continue;
    all[by_name[more.kernel]].count += more.count;
    all[by_name[more.kernel]].all_nanoseconds += more.nanoseconds;
  }
  for (SpanTotal& total : all) std::ranges::sort(total.nanoseconds);
  return all;
}

std::vector<std::pair<const Span*, const LaunchResult*>> Profile::in_order_of_start() const {
  decltype(in_order_of_start()) all;
  for (const Span& span : spans) all.emplace_back(&span, nullptr);
  const std::vector<const Span*> own = spans_by_launch();
  for (size_t index = 0; index < launches.size(); ++index) {
    if (own[index] != nullptr) all[size_t(own[index] - spans.data())].second = &launches[index];
  }
  std::ranges::stable_sort(all, {}, [](const auto& entry) { return entry.first->start; });
  return all;
}

std::map<SourceLine, std::vector<std::pair<std::string_view, uint64_t>>> Profile::ptx_by_line(
    const LaunchResult& launch) const {
  decltype(ptx_by_line(launch)) lines;
  const auto listing = ptx.find(launch.symbol);
  if (listing == ptx.end()) return lines;
  for (const PtxLine& line : listing->second) {
    if (line.segment < launch.segment_runs.size())
      lines[line.source].emplace_back(line.text, launch.segment_runs[line.segment]);
  }
  return lines;
}

std::optional<LaunchResult> rolled_up(const LaunchResult& launch) {
  struct Sum {
    Place place;
    double costliest = -1;
  };
  std::map<std::vector<SourceLine>, Sum> sums;
  std::map<SourceLine, uint64_t> line_threads;
  bool has_library = false;
  for (const Place& place : launch.places) {
    std::vector chain = place.inlined_at;
    chain.insert(chain.begin(), place.source);
    const size_t own = own_line_in(chain);
    has_library = has_library || own != 0;
    chain.erase(chain.begin(), chain.begin() + ptrdiff_t(own));
    auto& [sum, costliest] = sums[chain];
    sum.counters.add(place.counters);
    sum.counters.threads = std::max(sum.counters.threads, place.counters.threads);
    line_threads[chain[0]] = std::max(line_threads[chain[0]], own == 0 ? place.line_threads : place.counters.threads);
    sum.samples.insert(sum.samples.end(), place.samples.begin(), place.samples.end());
    if (place.counters[Counter::nanoseconds] <= costliest) continue;
    costliest = place.counters[Counter::nanoseconds];
    sum.within = own != 0 ? place.source : SourceLine{};
  }
  if (!has_library) return std::nullopt;
  LaunchResult rolled = launch;
  rolled.places.clear();
  for (auto& [chain, sum] : sums) {
    Place& place = rolled.places.emplace_back(std::move(sum.place));
    place.source = chain[0];
    place.inlined_at.assign(chain.begin() + 1, chain.end());
    place.line_threads = line_threads[chain[0]];
  }
  return rolled;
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
