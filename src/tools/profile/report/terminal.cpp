#include "profile/report/terminal.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "profile/report/advice.h"
#include "profile/report/words.h"
#include "support/demangle.h"
#include "support/source_files.h"

namespace drywarp::profile {
namespace {

using Cells = std::vector<std::string>;

constexpr size_t most_rows = 50;
constexpr size_t most_explained = 8;
constexpr size_t most_lines = 3;
constexpr size_t most_breaches = 10;
constexpr size_t name_width = 40;

std::string launch_name(const LaunchResult& launch) {
  return fmt::format("{}<<<{}, {}>>>", shortened(launch.kernel, 2 * name_width), extent(launch.grid),
                     extent(launch.block));
}

std::string percent(double part, double whole) { return whole > 0 ? number(100 * part / whole, 1) + '%' : "-"; }

// Loads' and stores' efficiency, and the worst bank conflict.
Cells memory_cells(const Counters& counters) {
  const auto efficiency = [&](Traffic kind) {
    return percent(double(counters[kind].bytes), double(counters[kind].units) * sector_size);
  };
  return {efficiency(Traffic::global_load), efficiency(Traffic::global_store),
          counters.conflict_ways > 0 ? number(counters.conflict_ways, 1) + 'x' : "-"};
}

std::string lanes_cell(const Counters& counters) {
  const double instructions = counters[Counter::instructions];
  return instructions > 0 ? number(counters[Counter::enabled_thread_instructions] / instructions, 1) : "-";
}

std::string launch_table(const std::vector<Row>& rows) {
  std::vector<Cells> cells{
      {"kernel", "grid", "block", "runs", "~time", "~bound by", "loads", "stores", "banks", "~lanes", "~occupancy"}};
  const bool names_programs =
      std::ranges::any_of(rows, [&](const Row& row) { return row.slowest->program != rows[0].slowest->program; });
  if (names_programs) cells[0].emplace_back("program");
  for (const Row& row : rows) {
    const LaunchResult& launch = *row.slowest;
    const Cells memory = memory_cells(launch.counters);
    cells.push_back({shortened(launch.kernel, name_width), extent(launch.grid), extent(launch.block),
                     number(double(row.count)), duration(launch.timing.nanoseconds),
                     launch.failed ? "(failed)" : std::string(resource_names[size_t(launch.timing.bottleneck)]),
                     memory[0], memory[1], memory[2], lanes_cell(launch.counters),
                     fmt::format("{}% of {}%", number(100 * launch.timing.active_warps / launch.occupancy.max_warps),
                                 number(theoretical_occupancy(launch)))});
    if (names_programs) cells.back().push_back(shortened(launch.program, name_width));
  }
  return table(cells, "lrrrrlrrrrrl");
}

// Copies, library calls and ranges, as far as the timeline goes. Empty if there were none.
std::string timeline_tables(const Profile& profile) {
  std::string text;
  const auto add_table = [&](const char* title, SpanKind first, SpanKind last) {
    const bool moves = first != SpanKind::range;
    std::vector<Cells> cells{{title, "runs", "~mean time", "~in all", moves ? "mean bytes" : "", moves ? "~GB/s" : ""}};
    for (const SpanTotal& total : profile.totals([&](const Span& span) {
           return span.activity >= first && span.activity <= last ? span_name(span) : "";
         })) {
      const auto runs = double(total.nanoseconds.size());
      cells.push_back({shortened(total.name, name_width), number(runs), duration(total.all_nanoseconds / runs),
                       duration(total.all_nanoseconds), moves ? number(total.all_bytes / runs) : "",
                       moves ? number(total.all_bytes / total.all_nanoseconds, 1) : ""});
      if (cells.size() > most_rows) break;
    }
    if (cells.size() > 1) text += '\n' + table(cells, "lrrrrr");
  };
  add_table("transfer", SpanKind::copy_in, SpanKind::fill);
  add_table("library call on the timeline", SpanKind::library, SpanKind::library);
  add_table("work in NVTX range", SpanKind::range, SpanKind::range);
  return text;
}

std::string advice_text(const std::vector<Advice>& advice, std::string_view indent) {
  std::string text;
  for (const auto& [finding, cure] : advice) text += fmt::format("{0}{1}\n{0}help: {2}\n", indent, finding, cure);
  return text;
}

std::string_view source_text(SourceFiles& sources, const SourceLine& source) {
  const std::vector<std::string>& lines = sources.lines_of(source.file);
  return source.line - 1 < lines.size() ? trimmed(lines[source.line - 1]) : "";
}

// The costliest line, and the next costliest of those about which there is something to say.
std::string explanation(const LaunchResult& whole, const Profile& profile, SourceFiles& sources) {
  const LaunchResult launch = rolled_up(whole).value_or(whole);
  std::string text = fmt::format("\n{}: ~{}\n", launch_name(launch), duration(launch.timing.nanoseconds));
  text += advice_text(advise(launch, profile.card), "  ");
  std::vector<Line> lines = lines_of(launch);
  const auto cost = [](const Line& line) { return line.counters[Counter::nanoseconds]; };
  std::ranges::stable_sort(lines, std::greater(), cost);
  size_t shown = 0;
  for (const Line& line : lines) {
    const std::vector<Advice> advice = advise(line, launch);
    if (shown == most_lines || (shown != 0 && advice.empty())) continue;
    ++shown;
    const Place& main = *std::ranges::max_element(
        line.places, {}, [](const Place& place) { return place.counters[Counter::nanoseconds]; });
    const std::string call =
        main.inlined_at.empty()
            ? ""
            : fmt::format(", {}from {}", line.places.size() > 1 ? "mostly " : "", place_name(main.inlined_at.back()));
    text += fmt::format("  --> {}{}   ~{}% of the work\n", place_name(line.source), call,
                        number(100 * cost(line) / std::max(launch.counters[Counter::nanoseconds], 1.0)));
    if (const std::string_view code = source_text(sources, line.source); !code.empty())
      text += fmt::format("  {:>4} | {}\n", line.source.line, shortened(code, 200));
    if (!main.within.file.empty()) text += fmt::format("       most of it in {}\n", place_name(main.within));
    text += advice_text(advice, "       ");
  }
  return text;
}

std::string metric_value(const Metric& metric, const LaunchResult& launch) {
  return figure(metric.of(launch).value_or(0));
}

}  // namespace

std::string notes_text(const Profile& profile) {
  std::set<std::string> notes;
  for (const LaunchResult& launch : profile.launches) {
    const std::string name = shortened(launch.kernel, name_width);
    for (const std::string& caveat : launch.caveats) notes.insert(fmt::format("{}: {}", name, caveat));
    if (launch.failed) notes.insert(name + ": a launch failed, and its figures stop there");
    if (launch.places.size() == 1 && launch.places[0].source.file.empty())
      notes.insert("to see the figures of each line, build the program with -lineinfo");
  }
  for (const UnlistedLaunches& more : profile.unlisted) {
    notes.insert(fmt::format("{}: {} more, of ~{} in all, are not listed; see --max-launches",
                             shortened(more.kernel, name_width), number(double(more.count)),
                             duration(more.nanoseconds)));
  }
  std::string text = notes.empty() ? "" : "\n";
  for (const std::string& note : notes) text += "note: " + note + '\n';
  return text;
}

std::string summary_text(const Profile& profile) {
  if (profile.launches.empty())
    return "drywarp profile: no kernel was launched, or none that was chosen\n" + timeline_tables(profile);
  std::vector<Row> rows = profile.rows(most_rows);
  std::string text = fmt::format("\ndrywarp profile: {} on {}. ~ marks estimates; the rest is counted.\n\n",
                                 counted(double(profile.launch_count()), "launch"), printable(profile.card.name));
  text += launch_table(rows);
  text +=
      "\n  loads, stores: bytes used of those moved; banks: the worst conflict; lanes: active of 32;\n"
      "  occupancy: the warps that are there, of those that would fit\n";
  uint64_t shown = 0;
  for (const Row& row : rows) shown += row.count;
  if (shown < profile.launches.size())
    text += fmt::format("  {} of shorter kernels are left out\n",
                        counted(double(profile.launches.size() - shown), "launch"));
  text += timeline_tables(profile);

  std::ranges::stable_sort(rows, std::greater(), &Row::nanoseconds);
  SourceFiles sources;
  for (const Row& row : std::span(rows).first(std::min(rows.size(), most_explained)))
    text += explanation(*row.slowest, profile, sources);
  if (rows.size() > most_explained)
    text += "\nFor the lines of the others, use --kernel NAME, --lines or --html FILE.\n";
  return text + notes_text(profile);
}

std::string lines_text(const Profile& profile) {
  std::string text;
  SourceFiles sources;
  for (const Row& row : profile.rows(most_rows)) {
    const LaunchResult launch = rolled_up(*row.slowest).value_or(*row.slowest);
    std::vector<Cells> cells{
        {"line", "inlined at", "threads", "~work", "loads", "stores", "banks", "~lanes", "source"}};
    for (const Place& place : launch.places) {
      std::string calls;
      for (const SourceLine& call : place.inlined_at)
        calls += (calls.empty() ? "" : " < ") +
                 (call.file == place.source.file ? std::to_string(call.line) : place_name(call));
      const Cells memory = memory_cells(place.counters);
      cells.push_back({place_name(place.source), calls, number(double(place.counters.threads)),
                       percent(place.counters[Counter::nanoseconds], launch.counters[Counter::nanoseconds]), memory[0],
                       memory[1], memory[2], lanes_cell(place.counters),
                       shortened(source_text(sources, place.source), 60)});
    }
    text += fmt::format("\n{}\n{}", launch_name(launch), table(cells, "llrrrrrrl"));
  }
  return text;
}

std::string ptx_text(const Profile& profile) {
  std::string text;
  SourceFiles sources;
  for (const Row& row : profile.rows(most_rows)) {
    const LaunchResult launch = rolled_up(*row.slowest).value_or(*row.slowest);
    auto ptx = profile.ptx_by_line(launch);
    text += fmt::format("\n{}, with the warps that ran each instruction\n", launch_name(launch));
    for (const Line& line : lines_of(launch)) {
      text += fmt::format("  {}  ~{}  {}\n", place_name(line.source),
                          percent(line.counters[Counter::nanoseconds], launch.counters[Counter::nanoseconds]),
                          shortened(source_text(sources, line.source), 100));
      for (const auto& [statement, runs] : ptx[line.source])
        text += fmt::format("  {:>14}  {}\n", with_commas(runs), shortened(statement, 100));
    }
  }
  return text;
}

std::string metrics_text(const Profile& profile) {
  std::string text;
  for (const LaunchResult& launch : profile.launches) {
    std::vector<Cells> cells{{"Metric Name", "Metric Unit", "Metric Value", "Basis"}};
    for (const Metric* metric : profile.chosen_metrics)
      cells.push_back({metric->name, std::string(metric->unit), metric_value(*metric, launch),
                       std::string(name_of(metric->basis))});
    text += fmt::format("\n{} {}x{}, Device {}\n{}", printable(demangle(launch.symbol)), triple(launch.grid),
                        triple(launch.block), launch.device, table(cells, "lrrl"));
  }
  return profile.launches.empty() ? summary_text(profile) : text + notes_text(profile);
}

std::string metrics_csv(const Profile& profile, Page page) {
  const Cells columns{"ID",     "Process ID", "Process Name", "Host Name", "Kernel Name", "Context",
                      "Stream", "Block Size", "Grid Size",    "Device",    "CC"};
  const std::vector<const Metric*> metrics = profile.metrics();
  const auto for_each_metric = [&](auto cell_of) {
    Cells cells;
    for (const Metric* metric : metrics) cells.emplace_back(cell_of(*metric));
    return cells;
  };
  std::string text =
      page == Page::details
          ? csv_row(columns, {"Section Name", "Metric Name", "Metric Unit", "Metric Value", "Basis"})
          : csv_row(columns, for_each_metric([](const Metric& metric) { return metric.name; })) +
                csv_row(Cells(columns.size()), for_each_metric([](const Metric& metric) { return metric.unit; }));
  const std::vector<const Span*> spans = profile.spans_by_launch();
  const unsigned architecture = profile.card.architecture();
  for (size_t index = 0; index < profile.launches.size(); ++index) {
    const LaunchResult& launch = profile.launches[index];
    const Cells identity{std::to_string(index),
                         std::to_string(launch.process),
                         csv_text(launch.program),
                         "localhost",
                         csv_text(demangle(launch.symbol)),
                         std::to_string(launch.device + 1),
                         spans[index] != nullptr ? std::to_string(spans[index]->stream) : "",
                         triple(launch.block),
                         triple(launch.grid),
                         std::to_string(launch.device),
                         fmt::format("{}.{}", architecture / 10, architecture % 10)};
    const Cells values = for_each_metric([&](const Metric& metric) { return metric_value(metric, launch); });
    if (page == Page::raw) text += csv_row(identity, values);
    for (size_t i = 0; i < metrics.size() && page == Page::details; ++i) {
      text += csv_row(identity, {"Command line profiler metrics", metrics[i]->name, std::string(metrics[i]->unit),
                                 values[i], std::string(name_of(metrics[i]->basis))});
    }
  }
  return text;
}

std::string breaches_text(const Profile& profile, const Requirement& requirement) {
  const Metric& metric = requirement.metric();
  std::set<std::string> seen;
  std::string list;
  size_t tested = 0, failed = 0;
  for (const LaunchResult& launch : profile.launches) {
    const std::optional<bool> is_met = requirement.is_met_by(launch);
    tested += size_t(is_met.has_value());
    if (is_met.value_or(true)) continue;
    ++failed;
    const std::string entry = fmt::format("  {}: {}{}\n", launch_name(launch),
                                          metric.basis == Basis::estimated ? "~" : "", number(*metric.of(launch), 4));
    if (seen.size() < most_breaches && seen.insert(entry).second) list += entry;
  }
  if (tested == 0)
    return fmt::format("error: no launch has a value to hold against {}\n", printable(requirement.text()));
  if (failed == 0) return "";
  return fmt::format("error: {} does not hold for {} of {}\n{}", printable(requirement.text()), number(double(failed)),
                     counted(double(tested), "listed launch"), list);
}

}  // namespace drywarp::profile
