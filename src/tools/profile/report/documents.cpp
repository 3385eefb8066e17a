#include "profile/report/documents.h"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "pages/json.h"
#include "pages/page.h"
#include "profile/card.h"
#include "profile/report/advice.h"
#include "profile/report/words.h"
#include "support/source_files.h"

namespace drywarp::profile {
namespace {

using Json = nlohmann::json;

constexpr int report_version = 1;
constexpr size_t most_page_rows = 200;
// A longer source is shown only around the lines that ran.
constexpr size_t longest_whole_source = 300;
constexpr uint32_t source_context = 6;
constexpr size_t most_instructions_of_line = 100;

constexpr std::string_view page_style =
#include "page_style.inc"
    ;
constexpr std::string_view page_body =
#include "page_body.inc"
    ;
constexpr std::string_view page_script =
#include "page_script.inc"
    ;

constexpr std::array<std::string_view, traffic_count> traffic_names{
    "global load", "global store", "global atomic", "global reduction", "local load",
    "local store", "shared load",  "shared store",  "shared atomic",    "constant load"};

Json json_number(double value) {
  return value == std::floor(value) && value < 1e18 ? Json(int64_t(value)) : Json(value);
}

Json json_of(const SourceLine& source) { return {{"file", source.file}, {"line", source.line}}; }

Json json_of(const std::vector<Advice>& advice) {
  Json list = Json::array();
  for (const auto& [finding, cure] : advice) list.push_back({{"finding", finding}, {"help", cure}});
  return list;
}

std::string stream_name(int stream) {
  return stream == no_stream          ? "graphs and nested launches"
         : stream == stream_of_ranges ? "NVTX ranges"
         : stream == 0                ? "default stream"
                                      : fmt::format("stream {}", stream);
}

Json json_of(const Span& span) {
  return {{"name", span_name(span)},
          {"activity", span_kind_names[size_t(span.activity)]},
          {"process", span.process},
          {"device", span.device},
          {"stream", span.stream},
          {"bytes", span.bytes},
          {"start", json_number(std::round(span.start))},
          {"end", json_number(std::round(span.end))}};
}

class LaunchWriter {
 public:
  LaunchWriter(const Profile& profile, bool is_for_page)
      : profile_(profile),
        is_for_page_(is_for_page),
        metrics_(is_for_page ? choose_metrics("all") : profile.metrics()) {}

  Json legend() const {
    Json legend = Json::object();
    for (const Metric* metric : metrics_)
      legend[metric->name] = {{"unit", metric->unit}, {"basis", name_of(metric->basis)}};
    return legend;
  }

  Json write(const LaunchResult& launch) const {
    Json json{{"kernel", launch.kernel},
              {"symbol", launch.symbol},
              {"program", launch.program},
              {"grid", launch.grid},
              {"block", launch.block},
              {"device", launch.device},
              {"failed", launch.failed},
              {"bottleneck", resource_names[size_t(launch.timing.bottleneck)]},
              {"occupancy_limit", occupancy_limit(launch.occupancy)},
              {"advice", json_of(advise(launch, profile_.card))},
              {"caveats", launch.caveats}};
    // A lone process has no number, so that the launches of two runs can be compared.
    if (profile_.launches.front().process != profile_.launches.back().process) json["process"] = launch.process;
    for (const Metric* metric : metrics_) {
      const Metric::Value value = metric->of(launch);
      if (value || !is_for_page_) json["metrics"][metric->name] = json_number(value.value_or(0));
    }
    for (size_t resource = 0; resource < resource_count; ++resource)
      json["bounds"][resource_names[resource]] = json_number(std::round(launch.timing.bounds[resource]));
    const std::optional<LaunchResult> rolled = rolled_up(launch);
    json["lines"] = write_lines(is_for_page_ && rolled ? *rolled : launch);
    if (rolled && !is_for_page_) json["own_lines"] = write_lines(*rolled);
    return json;
  }

 private:
  Json write_lines(const LaunchResult& launch) const {
    Json lines = Json::array();
    auto ptx = is_for_page_ ? profile_.ptx_by_line(launch) : decltype(profile_.ptx_by_line(launch)){};
    for (const Line& line : lines_of(launch)) {
      if (line.source.file.empty() && !is_for_page_) continue;
      Json& json = lines.emplace_back(write(line, launch));
      if (!is_for_page_) continue;
      auto& instructions = ptx[line.source];
      json["ptx_count"] = instructions.size();
      instructions.resize(std::min(instructions.size(), most_instructions_of_line));
      json["ptx"] = instructions;
    }
    return lines;
  }

  // A line has few of the metrics, so those that are zero are left out unless the user has named them.
  Json metrics_of(const Counters& counters, const LaunchResult& launch) const {
    Json values = Json::object();
    for (const Metric* metric : metrics_) {
      if (!metric->has_lines) continue;
      const Metric::Value value = metric->compute(counters, launch);
      const bool is_named = !is_for_page_ && !profile_.chosen_metrics.empty();
      const bool applies =
          metric->traffic ? counters[*metric->traffic].count != 0 : value && (*value != 0 || metric->unit == "%");
      if (is_named || applies) values[metric->name] = json_number(value.value_or(0));
    }
    return values;
  }

  Json write(const Line& line, const LaunchResult& launch) const {
    Json json = json_of(line.source);
    json["metrics"] = metrics_of(line.counters, launch);
    if (const std::vector<Advice> advice = advise(line, launch); !advice.empty()) json["advice"] = json_of(advice);
    for (const Place& place : line.places) {
      Json calls = Json::array();
      for (const SourceLine& call : place.inlined_at) calls.push_back(json_of(call));
      if (line.places.size() > 1 || !calls.empty())
        json["call_sites"].push_back({{"inlined_at", calls}, {"metrics", metrics_of(place.counters, launch)}});
      if (!place.within.file.empty() && !json.contains("within")) json["within"] = json_of(place.within);
      for (const Sample& sample : is_for_page_ ? std::span(place.samples) : std::span<const Sample>{}) {
        json["requests"].push_back({{"kind", traffic_names[size_t(sample.kind)]},
                                    {"inlined_at", calls},
                                    {"width", sample.width},
                                    {"lanes", sample.lanes},
                                    {"units", sample.units},
                                    {"least", sample.least_units},
                                    {"offsets", sample.offsets}});
      }
    }
    return json;
  }

  const Profile& profile_;
  bool is_for_page_;
  std::vector<const Metric*> metrics_;
};

// Converts the items one by one, so that a long list is never in memory as JSON values.
template <class Items, class Convert>
std::string json_list(const Items& items, Convert convert) {
  std::string text = "[";
  for (const auto& item : items) text.append(text.size() > 1 ? ",\n" : "\n").append(pages::json_text(convert(item)));
  return text + "\n]";
}

Json unlisted_json(const Profile& profile) {
  Json list = Json::array();
  for (const auto& [kernel, count, nanoseconds] : profile.unlisted)
    list.push_back({{"kernel", kernel}, {"count", count}, {"nanoseconds", json_number(std::round(nanoseconds))}});
  return list;
}

Json sources_json(const std::vector<Row>& rows) {
  std::map<std::string, std::set<uint32_t>> used;
  for (const Row& row : rows) {
    const LaunchResult launch = rolled_up(*row.slowest).value_or(*row.slowest);
    for (const Place& place : launch.places) used[place.source.file].insert(place.source.line);
  }
  SourceFiles files;
  Json sources = Json::object();
  for (const auto& [file, numbers] : used) {
    const std::vector<std::string>& lines = files.lines_of(file);
    Json& source = sources[file] = {{"name", short_path(file)}, {"lines", Json::object()}};
    for (uint32_t number = 1; number <= lines.size(); ++number) {
      const auto near = numbers.lower_bound(number - std::min(number, source_context));
      if (lines.size() <= longest_whole_source || (near != numbers.end() && *near <= number + source_context))
        source["lines"][std::to_string(number)] = lines[number - 1];
    }
  }
  return sources;
}

}  // namespace

std::string json_document(const Profile& profile) {
  const LaunchWriter writer(profile, false);
  return fmt::format(
      "{{\"version\": {}, \"device\": {},\n\"launches\": {},\n\"unlisted\": {},\n\"timeline\": {},\n\"legend\": {}}}\n",
      report_version, pages::json_text(Json(profile.device)),
      json_list(profile.launches, [&](const LaunchResult& launch) { return writer.write(launch); }),
      pages::json_text(unlisted_json(profile)),
      json_list(profile.spans, [](const Span& span) { return json_of(span); }), pages::json_text(writer.legend()));
}

// A track's slices must not overlap, so work that has no stream takes as many tracks as it needs.
std::string trace_document(const Profile& profile) {
  struct Track {
    size_t id;
    double free_at;
  };
  std::vector<Span> spans = profile.spans;
  std::ranges::stable_sort(spans, {}, &Span::start);
  std::map<std::pair<int, uint32_t>, size_t> devices;
  std::map<std::pair<size_t, int>, std::vector<Track>> streams;
  size_t track_count = 0;
  Json events = Json::array();
  for (const Span& span : spans) {
    const auto [device, is_new] = devices.emplace(std::pair(span.process, span.device), devices.size() + 1);
    const size_t pid = device->second;
    const auto announce = [&](const char* what, size_t tid, const std::string& name) {
      events.push_back({{"ph", "M"}, {"name", what}, {"pid", pid}, {"tid", tid}, {"args", {{"name", name}}}});
    };
    if (is_new) announce("process_name", 0, fmt::format("{} {} (estimated)", profile.card.name, span.device));
    std::vector<Track>& tracks = streams[{pid, span.stream}];
    auto track = std::ranges::find_if(tracks, [&](const Track& each) { return each.free_at <= span.start; });
    if (track == tracks.end()) {
      track = tracks.insert(track, {++track_count, 0});
      announce("thread_name", track->id, stream_name(span.stream));
    }
    track->free_at = span.end;
    events.push_back({{"ph", "X"},
                      {"name", span_name(span)},
                      {"cat", span_kind_names[size_t(span.activity)]},
                      {"pid", pid},
                      {"tid", track->id},
                      {"ts", std::round(span.start) / 1000},
                      {"dur", (std::round(span.end) - std::round(span.start)) / 1000},
                      {"args", {{"bytes", span.bytes}}}});
  }
  return fmt::format("{{\"displayTimeUnit\": \"ns\", \"traceEvents\": {}}}\n", json_list(events, std::identity()));
}

std::string html_document(const Profile& profile) {
  const LaunchWriter writer(profile, true);
  const Card card(profile.card);
  const std::vector<Row> rows = profile.rows(most_page_rows);
  Json data{{"program", rows.empty() ? "" : rows[0].slowest->program},
            {"card",
             {{"name", profile.card.name},
              {"gflops", card.single_gflops()},
              {"tensor_gflops", card.has_tensor_cores ? card.tensor_gflops() : 0},
              {"gb_per_s", card.dram_gb_per_s},
              {"double_gflops", card.single_gflops() * card.issue_interval / card.fp64_interval}}},
            {"launch_count", profile.launch_count()},
            {"legend", writer.legend()},
            {"sources", sources_json(rows)},
            {"unlisted", unlisted_json(profile)},
            {"launches", Json::array()},
            {"timeline", Json::array()}};
  for (const Row& row : rows) {
    Json& launch = data["launches"].emplace_back(writer.write(*row.slowest));
    launch["runs"] = row.count;
    launch["max_warps"] = row.slowest->occupancy.max_warps;
    launch["blocks_by_size"] = row.slowest->occupancy.blocks_by_size;
  }
  for (const Span& span : profile.spans)
    data["timeline"].emplace_back(json_of(span))["track"] = stream_name(span.stream);

  return pages::Page{"profile", page_style, page_body, page_script, pages::json_text(data)}.html();
}

}  // namespace drywarp::profile
