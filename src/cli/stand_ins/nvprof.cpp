// nvprof, which NVIDIA has retired and the textbooks still use.
#include "launch/launch.h"
#include "profile_tool.h"
#include "stand_ins/nvprof_metrics.h"
#include "stand_ins/stand_in.h"

#include "profile/report/terminal.h"
#include "profile/report/words.h"
#include "support/demangle.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace drywarp::cli {
namespace {

using profile::SpanKind;
using Fields = std::vector<std::string>;

// With five digits: "2.4960us".
std::string scaled(double value, double base, std::initializer_list<const char*> units) {
  const auto* unit = units.begin();
  for (; unit + 1 != units.end() && value >= base; ++unit) value /= base;
  const int decimals = unit == units.begin() ? 0 : value < 10 ? 4 : value < 100 ? 3 : 2;
  return fmt::format("{:.{}f}{}", value, decimals, *unit);
}

std::string old_transfer_name(const profile::Span& span) {
  constexpr std::array names{"memcpy HtoD", "memcpy DtoH", "memcpy PtoP", "memcpy DtoD", "memset"};
  if (span.activity == SpanKind::library) return span.kernel;
  const size_t index = size_t(span.activity) - size_t(SpanKind::copy_in);
  return index < names.size() ? fmt::format("[CUDA {}]", names[index]) : "";
}

class Nvprof {
 public:
  explicit Nvprof(Runner runner)
      : imitation_("nvprof", "counts are the virtual GPU's, times are estimates, and API calls are not listed",
                   make_profile_tool([this](const profile::Profile& profile) { print(profile); }), "/dev/stderr",
                   runner) {}

  int run(std::span<const std::string> words) {
    using enum Flag::Value;
    using Text = const std::string&;
    Imitation& own = imitation_;
    const bool has_program = own.parse(
        words,
        {
            {"-m --metrics", required, [this](Text list) { choose(list, metrics_); }},
            {"-e --events", required, [this](Text list) { choose(list, events_); }},
            {"--kernels", required,
             [&](Text name) {
               const Fields parts = items_of(name, ':');
               if (parts.size() != 1 && (parts.size() != 4 || !(parts[0] + parts[1] + parts[3]).empty()))
                 own.refuse("--kernels " + name, "give only the kernel's name");
               own.set("kernel", "regex:" + parts[parts.size() / 2]);
             }},
            {"--print-gpu-trace", none, [this](Text) { has_trace_ = true; }},
            {"-s --print-summary --print-gpu-summary", none, [this](Text) { has_summary_ = true; }},
            {"--csv", none, [this](Text) { is_csv_ = true; }},
            {"-u --normalized-time-unit", required,
             [&](Text unit) { own.only("--normalized-time-unit", "ns us ms s auto col").set(unit_ = unit); }},
            {"-o --export-profile", required, [&](Text name) { page_file_ = own.write_page(name); }},
            own.passed_as("--profile-from-start", "profile-from-start"),
            own.log_file(),
            own.answering("--query-metrics --query-events", list_metrics),
            own.only("--devices", "0 all"),
            {"-f --force-overwrite --profile-child-processes", none},
            {"--unified-memory-profiling --concurrent-kernels --profile-api-trace --openacc-profiling --cpu-profiling"},
        });
    return has_program ? own.run() : 0;
  }

 private:
  using Chosen = std::vector<const OldMetric*>;

  static std::string list_metrics() {
    std::string text = "Available Metrics and Events:\n";
    for (const OldMetric& metric : old_metrics) text += fmt::format("{:>40}:  {}\n", metric.name, metric.description);
    return text;
  }

  void choose(const std::string& list, Chosen& chosen) const {
    const bool wants_events = &chosen == &events_;
    for (const std::string& name : items_of(list, ',')) {
      const size_t before = chosen.size();
      for (const OldMetric& metric : old_metrics) {
        if ((metric.form == OldMetric::Form::event) == wants_events && (name == "all" || name == metric.name))
          chosen.push_back(&metric);
      }
      if (chosen.size() == before)
        imitation_.refuse((wants_events ? "the event " : "the metric ") + name,
                          "nvprof --query-metrics shows those that it has");
    }
  }

  // Null where each time has its own.
  const char* fixed_unit() const {
    return !unit_.empty() && unit_ != "auto" && unit_ != "col" ? unit_.c_str() : is_csv_ ? "us" : nullptr;
  }

  std::string time(double nanoseconds) const {
    if (fixed_unit() == nullptr) return scaled(nanoseconds, 1000, {"ns", "us", "ms", "s"});
    const std::string_view unit = fixed_unit();
    return fmt::format("{:.6f}", nanoseconds / (unit == "ns" ? 1 : unit == "us" ? 1e3 : unit == "ms" ? 1e6 : 1e9));
  }

  // A width of 0 is for a name, which is set to the left. CSV has only words in quotes.
  std::string row(const Fields& fields, std::initializer_list<size_t> widths, bool is_units = false) const {
    std::string text;
    const auto* width = widths.begin();
    for (const std::string& field : fields) {
      const bool is_bare = is_units || field.empty() || field == "-" || std::isdigit(uint8_t(field[0])) != 0;
      if (width != widths.begin()) text += is_csv_ ? "," : "  ";
      text += !is_csv_  ? fmt::format("{:>{}}", field, std::max<size_t>(*width, 1))
              : is_bare ? (field == "-" ? "" : field)
                        : std::string(trimmed(split_lines(profile::csv_row({csv_text(field)}))[0]));
      ++width;
    }
    return text + '\n';
  }

  std::string summary(const profile::Profile& profile) const {
    std::vector totals = profile.kernel_totals();
    std::ranges::move(profile.totals(old_transfer_name), std::back_inserter(totals));
    std::ranges::stable_sort(totals, std::greater(), &profile::SpanTotal::all_nanoseconds);
    if (totals.empty()) return "No kernels were profiled.\n";
    double all = 0;
    for (const profile::SpanTotal& total : totals) all += total.all_nanoseconds;
    const std::initializer_list<size_t> widths{16, 7, 8, 8, 8, 8, 8, 0};
    std::string text = row({"Type", "Time(%)", "Time", "Calls", "Avg", "Min", "Max", "Name"}, widths);
    if (const char* unit = fixed_unit()) text += row({"", "%", unit, "", unit, unit, unit, ""}, widths, true);
    for (const profile::SpanTotal& total : totals) {
      const double percent = 100 * total.all_nanoseconds / all;
      text += row(
          {is_csv_                   ? "GPU activities"
           : &total == totals.data() ? "GPU activities:"
                                     : "",
           fixed_unit() != nullptr ? fmt::format("{:.6f}", percent) : fmt::format("{:.2f}%", percent),
           time(total.all_nanoseconds), std::to_string(total.count), time(total.all_nanoseconds / double(total.count)),
           time(total.nanoseconds.front()), time(total.nanoseconds.back()), total.name},
          widths);
    }
    return text;
  }

  std::string trace(const profile::Profile& profile) const {
    const std::initializer_list<size_t> widths{8, 8, 19, 14, 8, 8, 8, 8, 10, 15, 8, 8, 0};
    std::string text = row({"Start", "Duration", "Grid Size", "Block Size", "Regs*", "SSMem*", "DSMem*", "Size",
                            "Throughput", "Device", "Context", "Stream", "Name"},
                           widths);
    const auto bytes = [](double count) { return scaled(count, 1024, {"B", "KB", "MB", "GB"}); };
    const auto sides = [](const std::array<uint32_t, 3>& extent) {
      return fmt::format("({})", fmt::join(extent, " "));
    };
    for (const auto& [span, launch] : profile.in_order_of_start()) {
      const double length = span->end - span->start;
      Fields fields{time(span->start),
                    time(length),
                    "-",
                    "-",
                    "-",
                    "-",
                    "-",
                    "-",
                    "-",
                    profile.card.name.substr(0, 15),
                    std::to_string(span->device + 1),
                    std::to_string(span->stream > 0 ? span->stream + 12 : 7),
                    old_transfer_name(*span)};
      if (launch != nullptr) {
        std::ranges::copy(Fields{sides(launch->grid), sides(launch->block), std::to_string(launch->occupancy.registers),
                                 bytes(launch->occupancy.static_shared), bytes(launch->occupancy.dynamic_shared)},
                          fields.begin() + 2);
        fields.back() = demangle(launch->symbol);
      } else {
        fields[7] = bytes(double(span->bytes));
        fields[8] = bytes(double(span->bytes) / length * 1e9) + "/s";
      }
      if (!fields.back().empty()) text += row(fields, widths);
    }
    return text;
  }

  static std::string formatted(const OldMetric& metric, double value) {
    switch (metric.form) {
      case OldMetric::Form::ratio: return fmt::format("{:.6f}", value);
      case OldMetric::Form::fraction: return fmt::format("{:.6f}", value / 100);
      case OldMetric::Form::percent: return fmt::format("{:.2f}%", value);
      case OldMetric::Form::rate: return scaled(value, 1024, {"B/s", "KB/s", "MB/s", "GB/s"});
      default: return fmt::format("{:.0f}", value);
    }
  }

  std::string results(const profile::Profile& profile, const Chosen& chosen) const {
    const bool are_events = &chosen == &events_;
    const auto line = [&](const Fields& place, Fields fields) {
      if (is_csv_) fields.insert(fields.begin(), place.begin(), place.end());
      if (is_csv_) return row(fields, {0, 0, 0, 0, 0, 0, 0, 0});
      return are_events ? row(fields, {11, 40, 10, 10, 10, 10}) : row(fields, {11, 40, 40, 10, 10, 10});
    };
    std::string text =
        line({"Device", "Kernel"},
             are_events ? Fields{"Invocations", "Event Name", "Min", "Max", "Avg", "Total"}
                        : Fields{"Invocations", "Metric Name", "Metric Description", "Min", "Max", "Avg"});
    std::map<std::pair<uint32_t, std::string>, std::vector<const profile::LaunchResult*>> kernels;
    for (const profile::LaunchResult& launch : profile.launches)
      kernels[{launch.device, demangle(launch.symbol)}].push_back(&launch);
    std::string last_device;
    for (const auto& [kernel, launches] : kernels) {
      const std::string device = fmt::format("{} ({})", profile.card.name, kernel.first);
      if (!is_csv_ && std::exchange(last_device, device) != device) text += fmt::format("Device \"{}\"\n", device);
      if (!is_csv_) text += fmt::format("    Kernel: {}\n", kernel.second);
      for (const OldMetric* old : chosen) {
        const profile::Metric& metric = profile::find_metric(old->metric);
        std::vector<double> values;
        for (const auto* launch : launches)
          values.push_back(metric.of(*launch).value_or(old->name == "branch_efficiency" ? 100 : 0));
        const double total = std::reduce(values.begin(), values.end());
        Fields fields{std::to_string(values.size()), std::string(old->name)};
        if (!are_events) fields.emplace_back(old->description);
        for (const double value : {std::ranges::min(values), std::ranges::max(values), total / double(values.size())})
          fields.push_back(formatted(*old, value));
        if (are_events) fields.push_back(formatted(*old, total));
        text += line({device, kernel.second}, fields);
      }
    }
    return text;
  }

  void print(const profile::Profile& profile) const {
    const auto heading = [](const std::string& text) { return fmt::format("=={}== {}\n", launched_process(), text); };
    const bool has_counts = !metrics_.empty() || !events_.empty();
    std::string text = heading(fmt::format("NVPROF is profiling process {}, command: {}", launched_process(),
                                           imitation_.command_line())) +
                       heading("Profiling application: " + imitation_.command_line()) + heading("Profiling result:");
    if (has_summary_ || (!has_trace_ && !has_counts)) text += summary(profile);
    if (has_trace_) text += trace(profile);
    if (!events_.empty()) text += heading("Event result:") + results(profile, events_);
    if (!metrics_.empty()) text += heading("Metric result:") + results(profile, metrics_);
    if (!page_file_.empty()) text += heading("Generated result file: " + page_file_.native());
    imitation_.print(text);
  }

  Imitation imitation_;
  Chosen metrics_, events_;
  bool has_trace_ = false;
  bool has_summary_ = false;
  bool is_csv_ = false;
  std::string unit_;
  std::filesystem::path page_file_;
};

}  // namespace

int imitate_nvprof(std::span<const std::string> words, Runner runner) { return Nvprof(runner).run(words); }

}  // namespace drywarp::cli
