// Nsight Systems' command: `nsys profile` and `nsys nvprof`, with the statistics of the device's work.
#include "profile_tool.h"
#include "stand_ins/stand_in.h"

#include "profile/report/words.h"
#include "support/demangle.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace drywarp::cli {
namespace {

using profile::SpanTotal;
using StatsRow = std::vector<std::string>;

std::string transfer_name(const profile::Span& span) {
  constexpr std::array names{"memcpy Host-to-Device", "memcpy Device-to-Host", "memcpy Peer-to-Peer",
                             "memcpy Device-to-Device", "memset"};
  const size_t index = size_t(span.activity) - size_t(profile::SpanKind::copy_in);
  return index < names.size() ? fmt::format("[CUDA {}]", names[index]) : "";
}

std::string with_decimals(double value, int decimals) {
  const std::string text = fmt::format("{:.{}f}", value, decimals);
  return with_commas(std::stoull(text)) + text.substr(std::min(text.find('.'), text.size()));
}

// Headings are centred, figures set to the right, and the last column to the left.
std::string stats_report(std::string_view name, const std::vector<StatsRow>& rows) {
  std::string text = fmt::format("Executing '{}' stats report\n", name);
  if (rows.size() == 1) return text + "SKIPPED: there is no such data.\n";
  std::vector<size_t> widths(rows[0].size());
  for (const StatsRow& row : rows)
    std::ranges::transform(row, widths, widths.begin(),
                           [](const std::string& cell, size_t width) { return std::max(cell.size(), width); });
  const auto add_line = [&](const auto& cell_of) {
    for (size_t column = 0; column < widths.size(); ++column) text += (column == 0 ? "\n " : "  ") + cell_of(column);
  };
  add_line([&](size_t column) { return fmt::format("{:^{}}", rows[0][column], widths[column]); });
  add_line([&](size_t column) { return std::string(widths[column], '-'); });
  for (const StatsRow& row : std::span(rows).subspan(1))
    add_line([&](size_t column) {
      return column + 1 == widths.size() ? row[column] : fmt::format("{:>{}}", row[column], widths[column]);
    });
  return text + "\n\n";
}

// Of sorted values: their mean, median, least, greatest and standard deviation.
std::array<double, 5> spread_of(const std::vector<double>& values) {
  const auto count = double(values.size());
  const double mean = std::reduce(values.begin(), values.end()) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean, std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]), values.front(),
          values.back(), std::sqrt(squares / std::max(count - 1, 1.0))};
}

std::string times_report(std::string_view name, std::vector<SpanTotal> totals, const char* count, const char* subject) {
  std::ranges::stable_sort(totals, std::greater(), &SpanTotal::all_nanoseconds);
  double all = 0;
  for (const SpanTotal& total : totals) all += total.all_nanoseconds;
  std::vector<StatsRow> rows{
      {"Time (%)", "Total Time (ns)", count, "Avg (ns)", "Med (ns)", "Min (ns)", "Max (ns)", "StdDev (ns)", subject}};
  for (const SpanTotal& total : totals) {
    const auto [mean, median, least, greatest, deviation] = spread_of(total.nanoseconds);
    rows.push_back({with_decimals(100 * total.all_nanoseconds / std::max(all, 1.0), 1), number(total.all_nanoseconds),
                    with_commas(total.count), with_decimals(total.all_nanoseconds / double(total.count), 1),
                    with_decimals(median, 1), number(least), number(greatest), with_decimals(deviation, 1),
                    shortened(total.name, 100)});
  }
  return stats_report(name, rows);
}

std::string sizes_report(const std::vector<SpanTotal>& totals) {
  std::vector<StatsRow> rows{
      {"Total (MB)", "Count", "Avg (MB)", "Med (MB)", "Min (MB)", "Max (MB)", "StdDev (MB)", "Operation"}};
  for (const SpanTotal& total : totals) {
    StatsRow& row = rows.emplace_back(StatsRow{with_decimals(total.all_bytes / 1e6, 3), with_commas(total.count)});
    for (const double bytes : spread_of(total.bytes)) row.push_back(with_decimals(bytes / 1e6, 3));
    row.push_back(total.name);
  }
  return stats_report("cuda_gpu_mem_size_sum", rows);
}

std::string trace_report(const profile::Profile& profile) {
  std::vector<StatsRow> rows{{"Start (ns)", "Duration (ns)", "GrdX", "GrdY", "GrdZ", "BlkX", "BlkY", "BlkZ", "Reg/Trd",
                              "Bytes (MB)", "Strm", "Name"}};
  for (const auto& [span, launch] : profile.in_order_of_start()) {
    const std::string name = launch != nullptr ? demangle(launch->symbol) : transfer_name(*span);
    if (name.empty()) continue;
    StatsRow& row = rows.emplace_back(StatsRow{number(span->start), number(span->end - span->start)});
    for (size_t axis = 0; axis < 6; ++axis)
      row.push_back(launch != nullptr ? with_commas((axis < 3 ? launch->grid : launch->block)[axis % 3]) : "");
    row.insert(row.end(), {launch != nullptr ? std::to_string(launch->occupancy.registers) : "",
                           launch != nullptr ? "" : with_decimals(double(span->bytes) / 1e6, 3),
                           std::to_string(span->stream > 0 ? span->stream + 12 : 7), shortened(name, 100)});
  }
  return stats_report("cuda_gpu_trace", rows);
}

std::string stats_of(const profile::Profile& profile, bool has_trace) {
  const auto of_kind = [&](profile::SpanKind kind) {
    return profile.totals([=](const profile::Span& span) { return span.activity == kind ? span.kernel : ""; });
  };
  std::vector kernels = profile.kernel_totals();
  std::ranges::move(of_kind(profile::SpanKind::library), std::back_inserter(kernels));
  const std::vector transfers = profile.totals(transfer_name);
  const StatsRow reports =
      has_trace
          ? StatsRow{trace_report(profile)}
          : StatsRow{times_report("nvtx_gpu_proj_sum", of_kind(profile::SpanKind::range), "Instances", "Range"),
                     times_report("cuda_gpu_kern_sum", kernels, "Instances", "Name"),
                     times_report("cuda_gpu_mem_time_sum", transfers, "Count", "Operation"), sizes_report(transfers)};
  std::string text;
  for (size_t index = 0; index < reports.size(); ++index)
    text += fmt::format("[{}/{}] {}", index + 1, reports.size(), reports[index]);
  return text;
}

std::string unused_report_name() {
  for (unsigned number = 1;; ++number) {
    if (std::string name = fmt::format("report{}.html", number); !std::filesystem::exists(name)) return name;
  }
}

}  // namespace

int imitate_nsys(std::span<const std::string> words, Runner runner) {
  using enum Flag::Value;
  using Text = const std::string&;
  const std::string command = words.empty() || words[0].starts_with('-') ? "" : words[0];
  bool has_stats = command == "nvprof", has_trace = false;
  std::filesystem::path page;
  Imitation own(
      "nsys", "times are estimates, the report is a web page, and the host's own calls are not traced",
      make_profile_tool([&](const profile::Profile& profile) {
        own.print(fmt::format("{}Generated:\n    {}\n", has_stats ? stats_of(profile, has_trace) : "", page.native()));
      }),
      "/dev/stdout", runner);
  if (!command.empty() && command != "profile" && command != "nvprof")
    own.refuse("the command " + command, "nsys profile --stats=true PROGRAM prints the statistics");
  std::string name;
  const bool has_program = own.parse(
      words.subspan(command.empty() ? 0 : 1),
      {
          {"--stats", required, [&](Text word) { has_stats = is_yes(word); }},
          {"--print-gpu-trace", none, [&](Text) { has_trace = true; }},
          {"-o --output --export-profile", required, [&](Text given) { name = given; }},
          {"-c --capture-range", required,
           [&](Text range) {
             own.only("--capture-range", "none cudaProfilerApi").set(range);
             own.set("profile-from-start", range == "none" ? "on" : "off");
           }},
          own.passed_as("--profile-from-start", "profile-from-start"),
          own.only("--export", "none"),
          {command == "nvprof" ? "-f --force-overwrite -s --print-summary --print-gpu-summary" : "--print-summary",
           none},
          {"-t --trace -f --force-overwrite -s --sample -w --show-output -b --backtrace --cpuctxsw --capture-range-end "
           "-x --stop-on-exit"},
          {"--cuda-memory-usage --cudabacktrace --cuda-graph-trace --osrt-threshold --trace-fork-before-exec --wait"},
      });
  if (!has_program) return 0;
  if (command.empty()) own.refuse("a program without a command", "nsys profile --stats=true PROGRAM");
  page = own.write_page(name.empty() ? unused_report_name() : name);
  return own.run();
}

}  // namespace drywarp::cli
