#include "profile/report/baseline.h"

#include <fmt/core.h>

#include <cmath>

#include "pages/json.h"
#include "profile/report/words.h"
#include "support/file.h"

namespace drywarp::profile {
namespace {

using Totals = std::map<std::string, KernelTotal>;

const std::string time_name = "gpu__time_duration.sum";
constexpr size_t kernel_width = 40;

// What most often explains a change of time.
constexpr std::string_view telling_metrics =
    "launch__grid_size,launch__block_size,launch__registers_per_thread,sm__maximum_warps_per_active_cycle_pct,"
    "smsp__inst_executed.sum,l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum,l1tex__t_sectors_pipe_lsu_mem_global_op_st."
    "sum,"
    "l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum,l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum,"
    "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum,drywarp__conditions_divergent.sum,dram__bytes_read.sum";

// Whether the launch is the kernel's slowest so far.
bool add_launch(KernelTotal& total, double nanoseconds) {
  ++total.runs;
  total.nanoseconds += nanoseconds;
  return total.metrics.empty() || nanoseconds > total.metrics[time_name];
}

Totals totals_of(const Profile& profile) {
  Totals totals;
  for (const LaunchResult& launch : profile.launches) {
    if (!add_launch(totals[launch.kernel], std::round(launch.timing.nanoseconds))) continue;
    for (const Metric& metric : all_metrics())
      totals[launch.kernel].metrics[metric.name] = metric.of(launch).value_or(0);
  }
  for (const auto& [kernel, count, nanoseconds] : profile.unlisted) {
    totals[kernel].runs += double(count);
    totals[kernel].nanoseconds += std::round(nanoseconds);
  }
  return totals;
}

KernelTotal sum_of(const Totals& totals) {
  KernelTotal sum;
  for (const auto& [kernel, total] : totals) sum = {sum.runs + total.runs, sum.nanoseconds + total.nanoseconds};
  return sum;
}

std::string change(double before, double now) {
  return before > 0 ? fmt::format("{:+.1f}%", 100 * (now / before - 1)) : "-";
}

}  // namespace

Baseline::Baseline(const std::string& path) : path_(printable(path)) {
  try {
    const auto report = nlohmann::json::parse(read_file(path));
    if (report.at("version") != 1) throw Error(fmt::format("the baseline '{}' is from a later drywarp", path));
    device_ = report.at("device");
    for (const auto& launch : report.at("launches")) {
      KernelTotal& total = kernels_[launch.at("kernel")];
      if (add_launch(total, launch.at("metrics").at(time_name))) launch["metrics"].get_to(total.metrics);
    }
    for (const auto& more : report.value("unlisted", nlohmann::json::array())) {
      KernelTotal& total = kernels_[more.at("kernel")];
      total.runs += more.at("count").get<double>();
      total.nanoseconds += more.at("nanoseconds").get<double>();
    }
  } catch (const nlohmann::json::exception&) {
    throw Error(
        fmt::format("the baseline '{}' is no profile with times\n  help: make one with drywarp profile --json; any "
                    "--metrics must include {}",
                    path, time_name));
  }
}

std::string Baseline::comparison(const Profile& profile) const {
  Totals before = kernels_, now = totals_of(profile);
  for (const auto& [kernel, total] : before) now[kernel];
  std::vector<std::vector<std::string>> rows{{"kernel", "runs before", "now", "~time before", "now", "change"}},
      changes;
  const auto add_row = [&](const std::string& name, const KernelTotal& old, const KernelTotal& current) {
    const auto time = [](const KernelTotal& total) { return total.runs > 0 ? duration(total.nanoseconds) : "-"; };
    rows.push_back({shortened(name, kernel_width), number(old.runs), number(current.runs), time(old), time(current),
                    current.runs == 0 ? "gone"
                    : old.runs == 0   ? "new"
                                      : change(old.nanoseconds, current.nanoseconds)});
  };
  const std::vector shown = profile.chosen_metrics.empty() ? choose_metrics(telling_metrics) : profile.chosen_metrics;
  for (const auto& [kernel, current] : now) {
    const KernelTotal& old = before[kernel];
    add_row(kernel, old, current);
    for (const Metric* metric : shown) {
      if (!old.metrics.contains(metric->name) || current.metrics.empty()) continue;
      const double was = old.metrics.at(metric->name), is = current.metrics.at(metric->name);
      if (number(was, 2) != number(is, 2))
        changes.push_back({shortened(kernel, kernel_width),
                           (metric->basis == Basis::estimated ? "~" : "") + metric->name, number(was, 2),
                           number(is, 2)});
    }
  }
  add_row("(all)", sum_of(before), sum_of(now));
  std::string text =
      fmt::format("\nAgainst {}, with the time of all of a kernel's runs:\n\n{}", path_, table(rows, "lrrrrr"));
  if (!changes.empty()) {
    changes.insert(changes.begin(), {"kernel", "what differs in its slowest launch", "before", "now"});
    text += '\n' + table(changes, "llrr");
  }
  if (device_ != profile.device)
    text += fmt::format("\nnote: the baseline is for {}, and this run for {}\n", printable(device_),
                        printable(profile.device));
  return text;
}

std::string Baseline::slowdowns(const Profile& profile, double percent) const {
  const Totals now = totals_of(profile);
  if (now.empty() || kernels_.empty())
    return fmt::format("error: {} has no launch to compare\n", now.empty() ? "this run" : path_);
  std::string list;
  const auto test = [&](const std::string& name, double before, double current) {
    if (current > before * (1 + percent / 100))
      list += fmt::format("  {}: ~{} after ~{}, {}\n", printable(name), duration(current), duration(before),
                          change(before, current));
  };
  for (const auto& [kernel, total] : now) {
    if (kernels_.contains(kernel)) test(kernel, kernels_.at(kernel).nanoseconds, total.nanoseconds);
  }
  test("(all)", sum_of(kernels_).nanoseconds, sum_of(now).nanoseconds);
  return list.empty() ? "" : fmt::format("error: more than {}% slower than {}\n{}", number(percent, 2), path_, list);
}

}  // namespace drywarp::profile
