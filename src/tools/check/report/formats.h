// The report, for people and for programs.
#pragma once

#include "check/finding.h"

namespace drywarp::check {

struct Report {
  std::vector<Finding> findings;  // whose places all have lines
  uint64_t suppressed = 0;
};

// Empty where there is nothing to say.
std::string as_text(const Report& report, bool colour);
std::string as_html(const Report& report);

std::string as_json(const Report& report);
// SARIF 2.1.0, with paths below the working folder relative to it.
std::string as_sarif(const Report& report, std::string_view version);

}  // namespace drywarp::check
