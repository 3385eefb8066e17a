// Runs `drywarp profile` as a user does, and reads its reports.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "support/file.h"
#include "support/process.h"

namespace drywarp::profile {

using Json = nlohmann::json;
using Words = std::vector<std::string>;

class Profiling : public testing::Test {
 protected:
  ProcessResult profile(Words words) const {
    words.insert(words.begin(), {DRYWARP, "profile"});
    return run_process(words, options);
  }

  // Leaves what the command printed in `result`.
  Json report_of(Words words) {
    words.insert(words.begin(), {"--json", "report.json"});
    result = profile(words);
    EXPECT_EQ(result.status, 0) << result.output << result.errors;
    return Json::parse(read("report.json"));
  }

  std::string read(const char* name) const { return read_file(folder.path() / name); }
  static std::string program(const std::string& name) { return PROGRAMS "/" + name; }

  TemporaryFolder folder;
  ProcessOptions options{.folder = folder.path()};
  ProcessResult result;
};

inline const Json& launch_of(const Json& report, const std::string& kernel) {
  for (const Json& launch : report.at("launches")) {
    if (launch.at("kernel") == kernel) return launch;
  }
  throw std::runtime_error("no launch of " + kernel);
}

// The entry for the first line of a source that has `text` in it.
inline const Json& line_of(const Json& launch, const std::string& source, const std::string& text) {
  const std::string code = read_file(source);
  const auto number =
      std::count(code.begin(), code.begin() + ptrdiff_t(std::min(code.find(text), code.size())), '\n') + 1;
  for (const Json& line : launch.at("lines")) {
    if (line.at("line") == number && std::filesystem::equivalent(line.at("file").get<std::string>(), source))
      return line;
  }
  throw std::runtime_error("no line has " + text);
}

inline std::map<std::string, double> printed_times(const ProcessResult& result) {
  std::map<std::string, double> times;
  std::istringstream lines(result.output);
  for (std::string name; lines >> name;) lines >> times[name];
  return times;
}

inline double metric(const Json& owner, const std::string& name) { return owner.at("metrics").at(name); }

inline constexpr const char* time_metric = "gpu__time_duration.sum";
inline constexpr const char* threads_metric = "drywarp__threads_executed.sum";
inline constexpr const char* load_efficiency = "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct";
inline constexpr const char* load_sectors = "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_ld.ratio";
inline constexpr const char* store_sectors = "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_st.ratio";

}  // namespace drywarp::profile
