#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "check_report/formats.h"
#include "check_report/selection.h"
#include "pages/json.h"
#include "support/source_files.h"

namespace drywarp::check {
namespace {

using nlohmann::json;

constexpr int report_version = 1;

std::string text_of(const json& value) { return pages::json_text(value, 2) + '\n'; }

json as_json(const Line& line) { return {{"file", line.file}, {"line", line.line}}; }

std::string uri_of(const std::string& file) {
  const std::string path = short_path(file);
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const unsigned char letter : path) {
    const bool is_safe = letter < 0x80 && (std::isalnum(letter) != 0 ||
                                           std::string_view("/-._~").find(char(letter)) != std::string_view::npos);
    uri += is_safe ? std::string(1, char(letter)) : fmt::format("%{:02X}", letter);
  }
  return uri;
}

// Brackets would make a link, and braces a placeholder.
json sarif_message(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '[' || letter == ']' || letter == '\\') escaped += '\\';
    escaped.append(letter == '{' || letter == '}' ? 2 : 1, letter);
  }
  return {{"text", escaped}};
}

json sarif_location(const Place& place) {
  const Line& line = main_line(place);
  json physical{{"artifactLocation", {{"uri", uri_of(line.file)}}}};
  if (line.line != 0) physical["region"] = {{"startLine", line.line}};
  return {{"physicalLocation", physical}, {"message", sarif_message(place.role)}};
}

}  // namespace

std::string as_json(const Report& report) {
  json findings = json::array();
  for (const Finding& finding : report.findings) {
    json places = json::array();
    for (const Place& place : finding.places) {
      json& entry = places.emplace_back(as_json(main_line(place)));
      entry["role"] = place.role;
      for (const Line& line : place.lines) entry["stack"].push_back(as_json(line));
      if (!place.ptx.empty()) entry["ptx"] = place.ptx;
    }
    json processes = json::array();
    for (const auto& [process, program, command, count] : report.witnesses_of(finding))
      processes.push_back({{"process", process}, {"command", program}, {"count", count}});
    findings.push_back({{"kind", name_of(finding.kind)},
                        {"message", finding.message},
                        {"kernel", finding.kernel},
                        {"count", finding.count},
                        {"help", finding.help},
                        {"processes", processes},
                        {"places", places}});
  }
  return text_of({{"version", report_version},
                  {"findings", findings},
                  {"suppressed", report.suppressed},
                  {"launches", report.launches},
                  {"unchecked_launches", report.unchecked_launches},
                  {"library_calls", report.library_calls}});
}

std::string as_sarif(const Report& report, std::string_view version) {
  json rules = json::array(), results = json::array();
  for (const std::string_view kind : kind_names) rules.push_back(json::object({{"id", kind}}));
  for (const Finding& finding : report.findings) {
    json result{{"ruleId", name_of(finding.kind)},
                {"ruleIndex", size_t(finding.kind)},
                {"level", "error"},
                {"occurrenceCount", finding.count},
                {"message",
                 sarif_message(finding.help.empty() ? finding.message : finding.message + "\nhelp: " + finding.help)}};
    for (size_t index = 0; index < finding.places.size(); ++index) {
      json location = sarif_location(finding.places[index]);
      if (index != 0) location["id"] = index;
      result[index == 0 ? "locations" : "relatedLocations"].push_back(location);
    }
    // A code review drops a result that has none.
    if (finding.places.empty())
      result["locations"].push_back(sarif_location({"in this program", {{finding.witnesses.at(0).program}}}));
    results.push_back(result);
  }
  const json run{{"tool", {{"driver", {{"name", "drywarp"}, {"version", version}, {"rules", rules}}}}},
                 {"results", results}};
  return text_of({{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                  {"version", "2.1.0"},
                  {"runs", json::array({run})}});
}

}  // namespace drywarp::check
