#include "check_report/compiler_warnings.h"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "support/source_files.h"

namespace drywarp::check {
namespace {

struct UnsetVariable {
  std::string file;
  uint32_t line;
  std::string name;
};

// a.cu(12): warning #549-D: variable "sum" is used before its value is set
// a.cu:12:5: warning: variable 'sum' is uninitialized when used here [-Wuninitialized]
std::optional<UnsetVariable> parse_warning(const std::string& text) {
  const bool is_clangs = text.ends_with("' is uninitialized when used here [-Wuninitialized]");
  const std::string_view marker = is_clangs ? ": warning: variable '" : "): warning #549-D: variable \"";
  const size_t end = text.find(marker);
  if (end == text.npos) return std::nullopt;
  const size_t open = is_clangs ? text.rfind(':', text.rfind(':', end - 1) - 1) : text.rfind('(', end);
  if (open >= end || open == 0) return std::nullopt;
  const size_t name = end + marker.size();
  return UnsetVariable{text.substr(0, open), uint32_t(std::strtoul(&text[open + 1], nullptr, 10)),
                       text.substr(name, text.find(marker.back(), name) - name)};
}

}  // namespace

std::vector<Finding> find_unset_variables(const std::string& warnings) {
  std::vector<Finding> findings;
  std::istringstream lines(warnings);
  for (std::string text; std::getline(lines, text);) {
    const std::optional<UnsetVariable> variable = parse_warning(text);
    if (!variable) continue;
    const Line line{std::filesystem::absolute(variable->file).lexically_normal(), variable->line};
    if (is_system_source(line.file)) continue;
    findings.push_back({.kind = Kind::uninitialized,
                        .message = "the variable `" + variable->name + "` is used before it has a value",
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
