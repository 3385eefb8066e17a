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
};

std::vector<Line> lines_of(const LaunchResult& launch);

}  // namespace drywarp::profile
