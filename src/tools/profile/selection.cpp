#include "profile/selection.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "support/error.h"

namespace drywarp::profile {

Requirement::Requirement(const std::string& text) : text_(trimmed(text)) {
  constexpr std::array<std::string_view, 6> relations{"<", "<=", "==", "!=", ">=", ">"};
  const size_t first = std::min(text.find_first_of("<>=!"), text.size());
  const size_t end = std::min(text.find_first_not_of("<>=!", first), text.size());
  relation_ = text.substr(first, end - first);
  const std::string_view number = trimmed(std::string_view(text).substr(end));
  const auto [rest, error] = std::from_chars(number.begin(), number.end(), bound_);
  if (std::ranges::count(relations, relation_) == 0 || error != std::errc() || rest != number.end() ||
      !std::isfinite(bound_)) {
    throw Error(
        fmt::format("'{}' is no requirement\n  help: write a metric, one of < <= == != >= >, and a number, "
                    "in quotes: --require 'launch__registers_per_thread<=32'",
                    text));
  }
  metric_ = &find_metric(trimmed(std::string_view(text).substr(0, first)));
}

std::optional<bool> Requirement::is_met_by(const LaunchResult& launch) const {
  const Metric::Value value = metric_->of(launch);
  if (!value) return std::nullopt;
  if (relation_ == "!=") return *value != bound_;
  return relation_.find(*value < bound_ ? '<' : *value > bound_ ? '>' : '=') != relation_.npos;
}

}  // namespace drywarp::profile
