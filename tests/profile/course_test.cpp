// The course's programs check their own results. Here their profiles are held against a card's, and the textbook's.
#include <sstream>

#include "profiling.h"

namespace drywarp::profile {
namespace {

using Measurement = std::map<std::string, std::string>;

// What Nsight Compute shows for a lesson's launches on an H100.
std::vector<Measurement> measurements_of(const std::string& lesson) {
  std::istringstream lines(read_file(SOURCES "/tests/profile/answers/course_h100.csv"));
  std::string heading;
  std::getline(lines, heading);
  std::vector<Measurement> rows;
  for (std::string line; std::getline(lines, line);) {
    std::istringstream names(heading), values(line);
    Measurement row;
    for (std::string name; std::getline(names, name, ',');) std::getline(values, row[name], ',');
    if (row["lesson"] == lesson) rows.push_back(row);
  }
  return rows;
}

class Course : public Profiling {
 protected:
  Json compare_with_card(const std::string& lesson) {
    Json report = report_of({program(lesson)});
    const std::vector<Measurement> rows = measurements_of(lesson);
    EXPECT_FALSE(rows.empty());
    std::vector<std::pair<double, double>> times;
    for (size_t index = 0; index < rows.size(); ++index) {
      const Json& launch = report["launches"].at(index);
      SCOPED_TRACE(launch["kernel"].dump());
      EXPECT_THAT(launch["kernel"].get<std::string>(), testing::StartsWith(rows[index].at("launch")));
      if (!launch["caveats"].empty()) continue;
      for (const auto& [name, text] : rows[index]) {
        if (const std::optional<double> part = tolerance_of(name)) {
          EXPECT_NEAR(metric(launch, name), std::stod(text), *part * std::stod(text) + 0.0051) << name;
        }
      }
      times.emplace_back(metric(launch, time_metric), std::stod(rows[index].at(time_metric)));
    }
    for (const auto& [ours, card] : times) {
      for (const auto& [other_ours, other_card] : times)
        EXPECT_TRUE(card < 1.25 * other_card || ours > other_ours) << card;
    }
    return report;
  }

  double printed_time(const std::string& rung) const {
    return std::stod(result.output.substr(result.output.find(rung) + rung.size()));
  }

 private:
  static std::optional<double> tolerance_of(const std::string& name) {
    const auto has = [&](const char* part) { return name.find(part) != name.npos; };
    if (has("_global_") || has("registers") || has("maximum_warps")) return 0;
    if (has("wavefronts")) return 0.1;
    if (has("per_inst_executed")) return 0.12;
    return name == time_metric ? std::optional(0.35) : std::nullopt;
  }
};

TEST_F(Course, MatchesTheCard) {
  for (const char* lesson : {"matrix_sum", "divergence", "alignment", "banks", "stencil", "shuffles", "arithmetic"})
    compare_with_card(lesson);
}

TEST_F(Course, Occupancy) {
  const Json launches = compare_with_card("occupancy")["launches"];
  EXPECT_EQ(launches[0]["occupancy_limit"], "shared memory");
  EXPECT_EQ(launches[2]["occupancy_limit"], "registers");
  EXPECT_EQ(metric(launches[3], "sm__maximum_warps_per_active_cycle_pct"), 100);
}

TEST_F(Course, Reduction) {
  const Json report = compare_with_card("reduction");
  EXPECT_NEAR(metric(launch_of(report, "sum_neighbours"), load_efficiency), 25, 0.1);
  EXPECT_NEAR(metric(launch_of(report, "sum_interleaved"), load_efficiency), 96, 0.2);
}

TEST_F(Course, Transpose) {
  const Json report = compare_with_card("transpose");
  const auto sectors = [&](const char* kernel) {
    return std::pair(metric(launch_of(report, kernel), load_sectors), metric(launch_of(report, kernel), store_sectors));
  };
  EXPECT_EQ(metric(launch_of(report, "copy_columns"), load_efficiency), 12.5);
  EXPECT_EQ(sectors("read_rows"), std::pair(4.0, 32.0));
  EXPECT_EQ(sectors("through_tile<0>"), std::pair(4.0, 4.0));
  EXPECT_LT(2 * printed_time("tiled and padded"), printed_time("naive, reading rows"));
}

TEST_F(Course, DivergenceInADebugBuild) {
  const Json report = report_of({program("divergence_debug"), "256"});
  const std::string efficiency = "smsp__sass_average_branch_targets_threads_uniform.pct";
  EXPECT_LT(metric(launch_of(report, "branch_by_thread"), efficiency), 100);
  EXPECT_EQ(metric(launch_of(report, "branch_by_warp"), efficiency), 100);
}

TEST_F(Course, Merge) {
  const Json report = report_of({program("merge"), "1030400", "608000"});
  const std::string source = SOURCES "/examples/merge.cu";
  const Json& tiled = launch_of(report, "merge_tiled");
  EXPECT_EQ(metric(line_of(launch_of(report, "merge_basic"), source, "while (low < high)"), threads_metric), 204'800);
  const Json& calls = line_of(tiled, source, "while (low < high)")["call_sites"];
  const auto call = std::ranges::find(calls, line_of(tiled, source, "start = co_rank(")["line"],
                                      [](const Json& site) { return site["inlined_at"][0]["line"]; });
  ASSERT_NE(call, calls.end());
  EXPECT_EQ(metric(*call, threads_metric), 200);
}

TEST_F(Course, Streams) {
  report_of({program("streams")});
  EXPECT_LT(printed_time("depth first"), 0.75 * printed_time("one stream"));
  EXPECT_LT(printed_time("depth first"), printed_time("blocked by the default stream"));
}

TEST_F(Course, TheRest) {
  EXPECT_EQ(report_of({program("hello"), "256"})["launches"].size(), 4);
  EXPECT_EQ(report_of({program("nested"), "256"})["launches"].size(), 1 + 16 * 12 + 16 + 1);
  EXPECT_EQ(report_of({program("memory_kinds"), "512"})["launches"][2]["bottleneck"], "host link");
  EXPECT_THAT(result.errors, testing::HasSubstr("note: scale: it uses managed memory"));
  EXPECT_EQ(report_of({"--gpus", "3", program("several_gpus")})["launches"][3]["device"], 2);
  EXPECT_LT(printed_time("all GPUs"), printed_time("one GPU"));
}

}  // namespace
}  // namespace drywarp::profile
