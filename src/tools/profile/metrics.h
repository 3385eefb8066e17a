// The metrics, under Nsight Compute's names where they mean the same and as drywarp__* otherwise.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "profile/results.h"

namespace drywarp::profile {

enum class Basis : bool { counted, estimated };

struct Metric {
  // Nothing where there is nothing to measure, as for the efficiency of no loads. Nsight Compute then shows 0.
  using Value = std::optional<double>;

  std::string name;
  std::string_view unit;
  Basis basis = Basis::counted;
  std::function<Value(const Counters&, const LaunchResult&)> compute;
  bool has_lines = true;           // otherwise only a whole launch has it
  std::optional<Traffic> traffic;  // where it is about one kind

  Value of(const LaunchResult& launch) const { return compute(launch.counters, launch); }
};

std::span<const Metric> all_metrics();

// Throws an Error that suggests similar names.
const Metric& find_metric(std::string_view name);

// From a list with commas, of names, names without their suffixes, `regex:PATTERN` or `all`.
std::vector<const Metric*> choose_metrics(std::string_view list);

std::string_view name_of(Basis basis);
// In percent.
double theoretical_occupancy(const LaunchResult& launch);
// "registers", "shared memory", "blocks" or "warps".
std::string_view occupancy_limit(const Occupancy& occupancy);

}  // namespace drywarp::profile
