// A finished profile, arranged for the reports.
#pragma once

#include "profile/messages.h"
#include "profile/metrics.h"
#include "runtime/device/description.h"

namespace drywarp::profile {

// Launches that one row of a table stands for.
struct Row {
  const LaunchResult* slowest = nullptr;
  uint64_t count = 0;
  double nanoseconds = 0;
};

// A line of the source, with each chain of calls through which it was reached.
struct Line {
  SourceLine source;
  Counters counters;
  std::span<const Place> places;
};

struct SpanTotal {
  std::string name;
  std::vector<double> nanoseconds;  // in ascending order, as are the next
  std::vector<double> bytes;
  uint64_t count = 0;  // with launches that are not listed, as is the next
  double all_nanoseconds = 0;
  double all_bytes = 0;
};

struct Profile : Recording {
  std::string device;  // as the user named it
  runtime::DeviceDescription card;
  std::vector<const Metric*> chosen_metrics;  // none unless the user chose

  std::vector<const Metric*> metrics() const;
  // In the order of issue. Launches with equal counts share a row; where that gives too many rows, all of one kernel
  // and shape do, then all of one kernel, and then the shortest rows are left out.
  std::vector<Row> rows(size_t most) const;
  uint64_t launch_count() const;
  // Null where the timeline does not reach the launch.
  std::vector<const Span*> spans_by_launch() const;
  // Of the spans for which `name_of` gives a name, the longest in all first.
  std::vector<SpanTotal> totals(const std::function<std::string(const Span&)>& name_of) const;
  // The same for the kernels, by their signatures.
  std::vector<SpanTotal> kernel_totals() const;
  // Each span with its launch, if it is a listed one.
  std::vector<std::pair<const Span*, const LaunchResult*>> in_order_of_start() const;
  // A line's instructions, each with the number of warps that ran it. None unless the PTX was asked for.
  std::map<SourceLine, std::vector<std::pair<std::string_view, uint64_t>>> ptx_by_line(
      const LaunchResult& launch) const;
};

std::vector<Line> lines_of(const LaunchResult& launch);

// The launch with the cost of libraries' lines on the user's own that call them. Nothing where that is no change.
std::optional<LaunchResult> rolled_up(const LaunchResult& launch);

}  // namespace drywarp::profile
