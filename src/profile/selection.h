// What the user asks for by name: kernels, and bounds on metrics. Constructors throw an Error on bad input.
#pragma once

#include <regex.h>

#include <memory>

#include "profile/metrics.h"

namespace drywarp::profile {

std::string_view trimmed(std::string_view text);

class Regex {
 public:
  // Nothing unless the argument starts with "regex:".
  static std::optional<Regex> from_argument(const std::string& argument);
  bool is_found_in(const std::string& text) const;

 private:
  std::shared_ptr<regex_t> compiled_;
};

// Each pattern is a name, with or without its namespaces and template arguments, in which * and ? are wildcards; or a
// mangled name; or `regex:PATTERN`. Without any, all kernels are chosen.
class KernelChoice {
 public:
  explicit KernelChoice(const std::vector<std::string>& patterns);
  bool chooses(const std::string& name, const std::string& symbol) const;

 private:
  std::vector<std::string> names_;
  std::vector<Regex> expressions_;
};

// METRIC, one of < <= == != >= >, and a number.
class Requirement {
 public:
  explicit Requirement(const std::string& text);

  const std::string& text() const { return text_; }
  const Metric& metric() const { return *metric_; }
  // Nothing where the launch has no such value.
  std::optional<bool> is_met_by(const LaunchResult& launch) const;

 private:
  std::string text_;
  const Metric* metric_ = nullptr;
  std::string relation_;
  double bound_ = 0;
};

}  // namespace drywarp::profile
