// The program's clocks, ranges, advice, baselines, and figures that depend on how it was built.
#include <numeric>

#include "profiling.h"

namespace drywarp::profile {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

const std::string scenes_source = SOURCES "/tests/profile/scenes.cu";

TEST_F(Profiling, CountsTheBranchesOfADebugBuildAndHonoursTheCacheOption) {
  const Json report = report_of({program("branches")});
  for (const auto& [kernel, branches, divergent] :
       {std::tuple{"by_thread", 5, 1}, {"two_ifs", 7, 2}, {"one_side", 3, 1}, {"divide", 2, 0}}) {
    EXPECT_EQ(metric(launch_of(report, kernel), "smsp__sass_branch_targets.sum"), branches) << kernel;
    EXPECT_EQ(metric(launch_of(report, kernel), "smsp__sass_branch_targets_threads_divergent.sum"), divergent)
        << kernel;
  }
  EXPECT_EQ(metric(launch_of(report, "load_twice"), "l1tex__t_sector_hit_rate.pct"), 0);
}

TEST_F(Profiling, AdvancesTheProgramsClocksByTheModelledTime) {
  const double modelled =
      metric(report_of({"--engine", "interpreter", program("scenes"), "clocks"})["launches"][0], time_metric) / 1000;
  const std::map<std::string, double> times = printed_times(result);
  const double real =
      printed_times(profile({"--engine", "interpreter", "--real-clocks", program("scenes"), "clocks"})).at("steady");
  for (const char* clock : {"steady", "cpu", "day"}) {
    EXPECT_GE(times.at(clock), modelled) << clock;
    EXPECT_LT(times.at(clock), std::midpoint(modelled, real)) << clock;
  }
  for (const char* wait : {"sleep", "condition", "future"}) EXPECT_GE(times.at(wait), 30'000) << wait;
}

TEST_F(Profiling, ShowsRangesCopiesConflictsAndOccupancy) {
  const Json timeline = report_of({program("scenes"), "ranges"})["timeline"];
  const auto span = [&](const char* name) {
    return *std::ranges::find(timeline, Json(name), [](const Json& each) { return each["name"]; });
  };
  EXPECT_EQ(span("all")["start"], span("copy to device")["start"]);
  EXPECT_EQ(span("all")["end"], span("copy to host")["end"]);
  EXPECT_GT(span("inner")["start"], span("work")["start"]);
  EXPECT_EQ(span("inner")["end"], span("turn")["end"]);
  EXPECT_THAT(result.errors, ContainsRegex("copy to host +1 .* 1,024 "));
  EXPECT_THAT(result.errors, ContainsRegex("work in NVTX range.*\n  all +1 "));
  EXPECT_THAT(result.errors, ContainsRegex(" 32x +32 +[1-4][0-9]% of 100%"));
}

TEST_F(Profiling, ChoosesLaunches) {
  const auto chosen = [&](Words words) {
    words.insert(words.end(), {program("scenes"), "ranges"});
    std::string names;
    for (const Json report = report_of(words); const Json& launch : report["launches"])
      names += launch["kernel"].get<std::string>() + launch["grid"][0].dump() + ' ';
    return names;
  };
  EXPECT_EQ(chosen({"--launch-skip", "1"}), "work2 turn1 ");
  EXPECT_EQ(chosen({"--kernel", "work", "--launch-skip", "1", "--launch-count", "1"}), "work2 ");
  EXPECT_EQ(chosen({"--launch-count", "1", "--kill"}), "work1 ");
  EXPECT_EQ(chosen({"--range", "inner"}), "work2 turn1 ");
  EXPECT_EQ(chosen({"--profile-from-start", "off"}), "work2 ");
}

TEST_F(Profiling, FitsItsAdviceToTheKernelAndRollsUpLibraries) {
  const Json report = report_of({"--ptx", program("scenes"), "advice"});
  const auto advice = [&](const char* kernel) { return launch_of(report, kernel)["lines"].dump(); };
  EXPECT_THAT(advice("sum_chunks"), HasSubstr("step by the block's size"));
  EXPECT_THAT(advice("search"), HasSubstr("depend on loaded data"));
  EXPECT_THAT(advice("load_rows"), HasSubstr("an odd multiple of 16 bytes"));
  EXPECT_THAT(result.errors, Not(HasSubstr("turn a tile round")));

  const Json& launch = launch_of(report, "through_library");
  const std::string sectors = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum";
  EXPECT_EQ(metric(line_of(launch, SOURCES "/tests/profile/include/library.cuh", "float inner"), sectors), 512);
  EXPECT_EQ(metric(line_of({{"lines", launch["own_lines"]}}, scenes_source, "[own]"), sectors), 512);
  EXPECT_THAT(result.errors, ContainsRegex("\\[own\\]\n +most of it in [^\n]*library.cuh:6"));
  EXPECT_THAT(result.errors.substr(result.errors.rfind("[own]")), ContainsRegex("\n +8  ld.global.f32 "));
}

TEST_F(Profiling, FollowsMbarriersAndCountsBulkCopiesAndSpills) {
  const Json report = report_of({program("scenes"), "pipeline"});
  const Json& relay = launch_of(report, "relay");
  EXPECT_EQ(metric(relay, "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"), 32);
  EXPECT_EQ(metric(relay, "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum"), 32);
  EXPECT_NEAR(metric(relay, time_metric) / metric(launch_of(report, "work"), time_metric), 2, 0.2)
      << "its warps take turns";
  EXPECT_GT(metric(launch_of(report, "spill"), "l1tex__t_requests_pipe_lsu_mem_local_op_st.sum"), 100 * (40 - 32));
  EXPECT_THAT(result.errors, HasSubstr("registers are spilled here"));
}

TEST_F(Profiling, FailsWhereARunIsSlowerThanItsBaseline) {
  report_of({program("scenes"), "work", "1000"});
  const auto against = [&](const std::string& baseline, const char* rounds) {
    return result = profile({"--baseline", baseline, "--max-slowdown", "5", program("scenes"), "work", rounds});
  };
  EXPECT_EQ(against("report.json", "1000").status, 0);
  EXPECT_THAT(result.errors, ContainsRegex("work +1 +1 .* \\+0.0%"));
  EXPECT_EQ(against("report.json", "500").status, 0);
  EXPECT_EQ(against("report.json", "2000").status, 1);
  EXPECT_THAT(result.errors, HasSubstr("error: more than 5% slower than report.json\n  work: "));
  EXPECT_THAT(result.errors, ContainsRegex("work +~smsp__inst_executed.sum"));
  EXPECT_THAT(against(SOURCES "/tests/cli/stored/profile-1.json", "1").errors, ContainsRegex("rotate +1 +0 .* gone"));
  write_file(folder.path() / "other.json", R"({"version": 1, "device": "h100", "launches": [{"kernel": 3}]})");
  EXPECT_EQ(against("other.json", "1").status, 125);
}

// The kernels that the model was built with, against an H100.
TEST_F(Profiling, TimesTunedProductsAsTheCardDoes) {
  const Json launches = report_of({"--mma", "fast", program("tuned_products")})["launches"];
  const std::array microseconds{42.6, 29.0, 32.3, 34.6, 14.1, 38.5, 22.5};
  ASSERT_EQ(launches.size(), microseconds.size());
  for (size_t index = 0; index < microseconds.size(); ++index)
    EXPECT_NEAR(metric(launches[index], time_metric) / 1000, microseconds[index], 0.3 * microseconds[index]) << index;
  EXPECT_EQ(metric(launches[0], "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"), 8'388'608);
  EXPECT_NEAR(metric(launches[2], "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"), 3'441'009, 100'000);
}

}  // namespace
}  // namespace drywarp::profile
