// Nsight Compute's command, as of version 2025.3.
#include "profile_tool.h"
#include "stand_ins/ncu_sections.h"
#include "stand_ins/stand_in.h"

#include "profile/report/advice.h"
#include "profile/report/terminal.h"
#include "profile/report/words.h"
#include "support/demangle.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace drywarp::cli {
namespace {

using profile::LaunchResult;
using profile::Metric;
using Cells = std::vector<std::string>;

struct Reading {
  std::string label;
  std::string name;
  const Metric* metric;
};

struct ChosenSection {
  std::string title;
  std::vector<Reading> readings;
};

// Between rules, with all columns but the first set to the right.
std::string ruled_table(const std::vector<Cells>& rows, std::string_view indent) {
  std::vector<size_t> widths(rows[0].size());
  for (const Cells& row : rows)
    std::ranges::transform(row, widths, widths.begin(),
                           [](const std::string& cell, size_t width) { return std::max(cell.size(), width); });
  const auto line = [&](const Cells& row, char filler) {
    std::string text(indent);
    for (size_t column = 0; column < widths.size(); ++column) {
      const std::string padding(widths[column] - row[column].size(), filler);
      text += column == 0 ? row[column] + padding : ' ' + padding + row[column];
    }
    return text + '\n';
  };
  const std::string rule = line(Cells(widths.size()), '-');
  std::string text = rule + line(rows[0], ' ') + rule;
  for (const Cells& row : std::span(rows).subspan(1)) text += line(row, ' ');
  return text + rule;
}

// "scale(const float *, int)"
std::string signature_of(const LaunchResult& launch) {
  std::string whole = demangle(launch.symbol);
  Cells parameters = parameter_types(launch.symbol);
  if (parameters.empty()) return whole;
  for (std::string& type : parameters) {
    if (type.ends_with(" const*")) type = "const " + type.substr(0, type.rfind(' ')) + '*';
    if (type.ends_with('*')) type.insert(type.find_last_not_of('*') + 1, " ");
  }
  return fmt::format("{}{}({})", whole.starts_with("void ") ? "void " : "", launch.kernel, fmt::join(parameters, ", "));
}

class Ncu {
 public:
  explicit Ncu(Runner runner)
      : imitation_("ncu", "counts are the virtual GPU's, and times are estimates",
                   make_profile_tool([this](const profile::Profile& profile) { print(profile); }), "/dev/stdout",
                   runner) {}

  int run(std::span<const std::string> words) {
    using enum Flag::Value;
    using Text = const std::string&;
    Imitation& own = imitation_;
    const bool has_program = own.parse(
        words,
        {
            {"--metrics", required, [this](Text list) { add_metrics(list); }},
            {"--set", required, [this](Text name) { add_set(name); }},
            {"--section", required, [this](Text name) { add_section(name); }},
            own.passed_as("-k --kernel-name --kernel-regex", "kernel"),
            own.passed_as("-c --launch-count", "launch-count"),
            own.passed_as("-s --launch-skip", "launch-skip"),
            own.passed_as("--profile-from-start", "profile-from-start"),
            {"--nvtx-include", required,
             [&](Text name) { own.set("range", name.substr(0, name.find_last_not_of("/]") + 1)); }},
            {"--kill", required, [&](Text word) { is_yes(word) ? own.set("kill") : void(); }},
            {"--csv", none, [this](Text) { is_csv_ = true; }},
            {"--page", required, [&](Text page) { own.only("--page", "details raw").set(page_ = page); }},
            {"--print-units", required,
             [&](Text units) { own.only("--print-units", "auto base").set(units_ = units); }},
            {"--print-summary", required,
             [&](Text mode) { own.only("--print-summary", "none per-kernel").set(summary_ = mode); }},
            {"--print-metric-name", required,
             [&](Text form) { own.only("--print-metric-name", "label name").set(naming_ = form); }},
            {"-o --export", required, [&](Text name) { page_file_ = own.write_page(name); }},
            {"-i --import", required,
             [&](Text) { own.refuse("--import", "-o writes a page for a browser; for text, run the program again"); }},
            {"--quiet", none, [this](Text) { is_quiet_ = true; }},
            own.log_file(),
            own.answering("--query-metrics --list-metrics", list_metrics),
            own.answering("--list-sections --list-sets", list_sections),
            own.only("--cache-control", "all none"),
            own.only("--replay-mode", "kernel application"),
            {"-f --force-overwrite --nvtx", none},
            {"--clock-control --target-processes --import-source --source-folders --kernel-name-base "
             "--print-kernel-base"},
            {"--print-details --apply-rules --check-exit-code --query-metrics-mode --chips --config-file"},
        });
    if (!has_program) return 0;
    if (chosen_.empty() && named_.readings.empty()) add_set("basic");
    std::ranges::sort(named_.readings, {}, &Reading::name);
    for (const NcuSection& section : ncu_sections()) {
      if (!chosen_.contains(std::string(section.id))) continue;
      ChosenSection& shown = sections_.emplace_back(ChosenSection{std::string(section.title)});
      for (const auto& [label, name] : section.rows)
        shown.readings.push_back(
            {std::string(naming_ == "name" ? name : label), std::string(name), &profile::find_metric(name)});
    }
    if (!named_.readings.empty()) sections_.insert(sections_.begin(), named_);
    return own.run();
  }

 private:
  static std::string list_metrics() {
    std::vector<Cells> rows{{"Metric Name", "Metric Unit", "Basis"}};
    for (const Metric& metric : profile::all_metrics())
      rows.push_back({metric.name, std::string(metric.unit), std::string(name_of(metric.basis))});
    std::ranges::sort(rows.begin() + 1, rows.end());
    return ruled_table(rows, "");
  }

  static std::string list_sections() {
    std::vector<Cells> rows{{"Identifier", "Display Name", "Sets"}};
    for (const NcuSection& section : ncu_sections())
      rows.push_back({std::string(section.id), std::string(section.title), std::string(section.sets)});
    return ruled_table(rows, "");
  }

  // A sum over the schedulers is one over the multiprocessors too.
  void add_metrics(const std::string& list) {
    for (const std::string& item : items_of(list, ',')) {
      const bool is_alias = item.starts_with("sm__") && item.ends_with(".sum");
      for (const Metric* metric : profile::choose_metrics(is_alias ? "smsp" + item.substr(2) : item)) {
        const std::string name = is_alias ? item : metric->name;
        if (std::ranges::count(named_.readings, name, &Reading::name) == 0)
          named_.readings.push_back({name, name, metric});
      }
    }
  }

  void add_set(const std::string& name) {
    imitation_.only("--set", "basic default detailed full roofline").set(name);
    for (const NcuSection& section : ncu_sections()) {
      if (std::ranges::count(items_of(section.sets, ' '), name) != 0) chosen_.emplace(section.id);
    }
    if (name != "basic" && name != "default")
      write_whole("/dev/stderr",
                  "drywarp: SchedulerStats, PmSampling, stall reasons, charts and tables are left out; the page of -o "
                  "has a roofline\n");
  }

  void add_section(const std::string& name) {
    const std::optional<Regex> pattern = Regex::from_argument(name);
    bool is_known = false;
    for (const NcuSection& section : ncu_sections()) {
      if (pattern ? !pattern->is_found_in(std::string(section.id)) : section.id != name) continue;
      chosen_.emplace(section.id);
      is_known = true;
    }
    if (!is_known) imitation_.refuse("the section " + name, "ncu --list-sections shows those that it has");
  }

  // The unit in which a value reads best, and its size in base units.
  std::pair<std::string, double> unit_for(const Metric& metric, double value) const {
    const bool is_time = metric.unit == "ns";
    if (units_ == "base" || (is_csv_ && units_.empty()) ||
        !(is_time || metric.unit == "hz" || metric.unit.starts_with("byte")))
      return {std::string(metric.unit), 1};
    const Cells prefixes = is_time ? Cells{"n", "u", "m", ""} : Cells{"", "K", "M", "G", "T"};
    size_t power = 0;
    double size = 1;
    for (; power + 1 < prefixes.size() && value >= 1000 * size; ++power) size *= 1000;
    return {prefixes[power] + std::string(is_time ? "s" : metric.unit), size};
  }

  // Its unit, and its value or else their least, greatest and mean.
  Cells cells_of(const Metric& metric, std::span<const LaunchResult* const> launches, bool are_summed = false) const {
    std::vector<double> values;
    for (const LaunchResult* launch : launches) values.push_back(metric.of(*launch).value_or(0));
    const double mean = std::reduce(values.begin(), values.end()) / double(values.size());
    const auto [unit, size] = unit_for(metric, mean);
    Cells cells{unit};
    for (const double value :
         are_summed ? std::vector{std::ranges::min(values), std::ranges::max(values), mean} : values) {
      const std::string text = profile::figure(value / size);
      cells.push_back((size != 1 || are_summed) && text.find('.') == text.npos ? text + ".00" : text);
    }
    return cells;
  }

  std::vector<Reading> all_readings() const {
    std::map<std::string, Reading> by_name;
    for (const ChosenSection& section : sections_) {
      for (const Reading& reading : section.readings)
        by_name[reading.name] = {reading.name, reading.name, reading.metric};
    }
    std::vector<Reading> all;
    all.reserve(by_name.size());
    for (const auto& [name, reading] : by_name) all.push_back(reading);
    return all;
  }

  std::string tables(std::span<const LaunchResult* const> launches, bool are_summed) const {
    const auto table_of = [&](const std::vector<Reading>& readings, std::string_view indent) {
      std::vector<Cells> rows{are_summed ? Cells{"Metric Name", "Metric Unit", "Minimum", "Maximum", "Average"}
                                         : Cells{"Metric Name", "Metric Unit", "Metric Value"}};
      for (const Reading& reading : readings) {
        Cells& row = rows.emplace_back(cells_of(*reading.metric, launches, are_summed));
        row.insert(row.begin(), reading.label);
      }
      return ruled_table(rows, indent) + '\n';
    };
    if (page_ == "raw") return table_of(all_readings(), "  ");
    std::string text;
    for (const auto& [title, readings] : sections_)
      text += fmt::format("    Section: {}\n{}", title, table_of(readings, "    "));
    return text;
  }

  static std::string advice_for(const LaunchResult& launch, const profile::Profile& profile) {
    std::string text;
    const auto add = [&](const std::string& place, const std::vector<profile::Advice>& advice) {
      for (const auto& [finding, cure] : advice)
        text += fmt::format("    OPT   {}{}.\n          Try this: {}.\n\n", place, finding, cure);
    };
    add("", advise(launch, profile.card));
    const LaunchResult own = rolled_up(launch).value_or(launch);
    for (const profile::Line& line : lines_of(own)) {
      if (line.counters[profile::Counter::nanoseconds] > own.counters[profile::Counter::nanoseconds] / 10)
        add(line.source.file.empty() ? "" : place_name(line.source) + ": ", advise(line, own));
    }
    return text;
  }

  // NVIDIA's driver gives the default stream the number 7, and the program's first 13.
  static int stream_number(const profile::Span* span) {
    return span != nullptr && span->stream > 0 ? span->stream + 12 : 7;
  }
  static std::string capability_of(const profile::Profile& profile) {
    return fmt::format("{}.{}", profile.card.architecture() / 10, profile.card.architecture() % 10);
  }

  std::string as_text(const profile::Profile& profile) const {
    const bool are_summed = summary_ == "per-kernel";
    const std::vector<const profile::Span*> spans = profile.spans_by_launch();
    std::vector<std::pair<std::string, std::vector<const LaunchResult*>>> groups;
    std::map<std::pair<int, std::string>, size_t> indices;
    for (const LaunchResult& launch : profile.launches) {
      std::string title =
          fmt::format("{} {}x{}, ", signature_of(launch), profile::triple(launch.grid), profile::triple(launch.block));
      if (!are_summed)
        title += fmt::format("Context {}, Stream {}, ", launch.device + 1, stream_number(spans[groups.size()]));
      title += fmt::format("Device {}, CC {}", launch.device, capability_of(profile));
      const size_t index =
          are_summed ? indices.emplace(std::pair(launch.process, title), groups.size()).first->second : groups.size();
      if (index == groups.size()) groups.push_back({title, {}});
      groups[index].second.push_back(&launch);
    }
    std::string text;
    int process = 0;
    for (const auto& [title, launches] : groups) {
      if (std::exchange(process, launches[0]->process) != launches[0]->process)
        text += fmt::format("[{}] {}@127.0.0.1\n", process, launches[0]->program);
      text += fmt::format("  {}{}\n{}", title, are_summed ? fmt::format(", Invocations {}", launches.size()) : "",
                          tables(launches, are_summed));
      if (!chosen_.empty() && !are_summed && page_ != "raw") text += advice_for(*launches[0], profile);
    }
    return text;
  }

  std::string as_csv(const profile::Profile& profile) const {
    using profile::csv_row;
    const Cells columns{"ID",     "Process ID", "Process Name", "Host Name", "Kernel Name", "Context",
                        "Stream", "Block Size", "Grid Size",    "Device",    "CC"};
    const std::vector<Reading> readings = all_readings();
    const auto for_all = [&](const auto& cell_of) {
      Cells cells;
      for (const Reading& reading : readings) cells.emplace_back(cell_of(reading));
      return cells;
    };
    std::string text = page_ != "raw" ? csv_row(columns, {"Section Name", "Metric Name", "Metric Unit", "Metric Value"})
                                      : csv_row(columns, for_all([](const Reading& each) { return each.name; })) +
                                            csv_row(Cells(columns.size()),
                                                    for_all([](const Reading& each) { return each.metric->unit; }));
    const std::vector<const profile::Span*> spans = profile.spans_by_launch();
    for (size_t index = 0; index < spans.size(); ++index) {
      const LaunchResult* launch = &profile.launches[index];
      const Cells identity{std::to_string(index),
                           std::to_string(launch->process),
                           csv_text(launch->program),
                           "127.0.0.1",
                           csv_text(signature_of(*launch)),
                           std::to_string(launch->device + 1),
                           std::to_string(stream_number(spans[index])),
                           profile::triple(launch->block),
                           profile::triple(launch->grid),
                           std::to_string(launch->device),
                           capability_of(profile)};
      if (page_ == "raw") {
        text += csv_row(identity, for_all([&](const Reading& each) {
                          return profile::figure(each.metric->of(*launch).value_or(0));
                        }));
        continue;
      }
      for (const auto& [title, rows] : sections_) {
        for (const Reading& reading : rows) {
          const Cells cells = cells_of(*reading.metric, {&launch, 1});
          text += csv_row(identity, {title, reading.label, cells[0], cells[1]});
        }
      }
    }
    return text;
  }

  std::string progress_of(const profile::Profile& profile) const {
    std::string text;
    for (size_t index = 0; index < profile.launches.size() && !is_quiet_; ++index) {
      const LaunchResult& launch = profile.launches[index];
      if (index == 0 || profile.launches[index - 1].process != launch.process)
        text += fmt::format("==PROF== Connected to process {} ({})\n", launch.process, launch.program);
      if (!is_csv_)
        text += fmt::format("==PROF== Profiling \"{}\" - {}: 0%....50%....100% - 1 pass\n", launch.kernel, index);
      if (index + 1 == profile.launches.size() || profile.launches[index + 1].process != launch.process)
        text += fmt::format("==PROF== Disconnected from process {}\n", launch.process);
    }
    return text;
  }

  void print(const profile::Profile& profile) const {
    if (profile.launches.empty()) return imitation_.print("==WARNING== No kernels were profiled.\n");
    std::string text = progress_of(profile);
    if (!page_file_.empty()) text += fmt::format("==PROF== Report: {}\n", page_file_.native());
    if (page_file_.empty() || !page_.empty() || !summary_.empty()) text += is_csv_ ? as_csv(profile) : as_text(profile);
    imitation_.print(text);
    write_whole("/dev/stderr", printable_lines(notes_text(profile)));
  }

  Imitation imitation_;
  std::set<std::string> chosen_;
  ChosenSection named_{"Command line profiler metrics"};
  std::vector<ChosenSection> sections_;
  bool is_csv_ = false;
  bool is_quiet_ = false;
  std::string page_, units_, summary_, naming_;
  std::filesystem::path page_file_;
};

}  // namespace

int imitate_ncu(std::span<const std::string> words, Runner runner) { return Ncu(runner).run(words); }

}  // namespace drywarp::cli
