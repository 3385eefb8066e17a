// The report, for people and for programs.
#pragma once

#include "check/finding.h"

namespace drywarp::check {

struct Report {
  std::vector<Finding> findings;  // whose places all have lines
  uint64_t suppressed = 0;
  uint64_t launches = 0;
  uint64_t unchecked_launches = 0;  // that the user has not selected
  uint64_t library_calls = 0;
  int own_process = 0;  // of the program itself

  // None where only the program itself made the finding: that goes without saying, and a seed then repeats the report.
  std::span<const Witness> witnesses_of(const Finding& finding) const {
    const bool is_own = finding.witnesses.size() == 1 && finding.witnesses[0].process == own_process;
    return is_own ? std::span<const Witness>() : finding.witnesses;
  }
};

// Its last line says what was checked, and what came of it.
std::string as_text(const Report& report, bool colour);
// The same without that line, and without colour.
std::string findings_as_text(const Report& report);
std::string as_html(const Report& report);

std::string as_json(const Report& report);
// SARIF 2.1.0, with paths below the working folder relative to it.
std::string as_sarif(const Report& report, std::string_view version);

}  // namespace drywarp::check
