// Runs `drywarp check` on one of the tests' programs.
#pragma once

#include <nlohmann/json.hpp>

#include "../verdict.h"
#include "support/file.h"
#include "support/process.h"

namespace drywarp::check {

struct CheckedRun : ProcessResult {
  nlohmann::json report;

  const nlohmann::json& findings() const { return report.at("findings"); }
};

inline CheckedRun run_checked(std::vector<std::string> words, const std::string& program,
                              const std::vector<std::string>& arguments = {}) {
  const TemporaryFolder folder;
  const std::filesystem::path report = folder.path() / "report.json";
  words.insert(words.begin(), {DRYWARP, "check", "--json", report});
  words.push_back(std::filesystem::path(PROGRAMS) / program);
  words.insert(words.end(), arguments.begin(), arguments.end());
  const ProcessResult result = run_process(words, {.folder = CASES});
  return {result, exists(report) ? nlohmann::json::parse(read_file(report)) : nlohmann::json()};
}

}  // namespace drywarp::check
