#include "check_report/compiler_warnings.h"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "support/source_files.h"

namespace drywarp::check {

// a.cu(12): warning #549-D: variable "sum" is used before its value is set
std::vector<Finding> find_unset_variables(const std::string& warnings) {
  constexpr std::string_view marker = "): warning #549-D: variable \"";
  std::vector<Finding> findings;
  std::istringstream lines(warnings);
  for (std::string text; std::getline(lines, text);) {
    const size_t end = text.find(marker), open = text.rfind('(', end);
    if (end == text.npos || open == text.npos || open == 0) continue;
    const Line line{std::filesystem::absolute(text.substr(0, open)).lexically_normal(),
                    uint32_t(std::strtoul(&text[open + 1], nullptr, 10))};
    const size_t name = end + marker.size();
    if (is_system_source(line.file)) continue;
    findings.push_back({.kind = Kind::uninitialized,
                        .message = "the variable `" + text.substr(name, text.find('"', name) - name) +
                                   "` is used before it has a value",
                        .help = "give the variable a value where it is declared",
                        .places = {{.role = "used here, as the compiler has seen", .lines = {line}}}});
  }
  return findings;
}

void add_unless_found(std::vector<Finding>& findings, std::span<const Finding> of_compiler) {
  for (const Finding& candidate : of_compiler) {
    const Line& line = candidate.places[0].lines[0];
    const auto is_there = [&](const Line& other) {
      return other.line == line.line && short_path(other.file) == short_path(line.file);
    };
    const auto shows_it = [&](const Finding& finding) {
      return finding.kind == Kind::uninitialized && std::ranges::any_of(finding.places, [&](const Place& place) {
               return std::ranges::any_of(place.lines, is_there);
             });
    };
    if (std::ranges::none_of(findings, shows_it)) findings.push_back(candidate);
  }
}

}  // namespace drywarp::check
