// The bounds that the user sets on metrics. Bad input throws an Error.
#pragma once

#include "profile/metrics.h"
#include "support/kernel_choice.h"
#include "support/words.h"

namespace drywarp::profile {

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
