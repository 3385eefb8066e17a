// The command, end to end, on kernels whose counts are known.
#include "../browser.h"
#include "profiling.h"

namespace drywarp::profile {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string kernels_source = SOURCES "/tests/profile/kernels.cu";

double on_line(const Json& launch, const std::string& mark, const std::string& name) {
  return metric(line_of(launch, kernels_source, '[' + mark + ']'), name);
}

TEST_F(Profiling, CountsTexelsAndFragments) {
  const Json launch = report_of({program("kernels"), "footprints"})["launches"][0];
  EXPECT_EQ(metric(launch, "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"), 32);
  EXPECT_EQ(metric(launch, "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum"), 16 * 2);
}

TEST_F(Profiling, CountsEachKindOfMemoryByLine) {
  const Json report = report_of({program("kernels"), "count"});
  EXPECT_EQ(report["version"], 1);
  EXPECT_EQ(report["device"], "h100");
  EXPECT_EQ(report["legend"][time_metric]["basis"], "estimated");
  EXPECT_EQ(report["legend"][store_sectors]["basis"], "counted");
  EXPECT_EQ(metric(report["launches"][1], store_sectors), 4);
  EXPECT_EQ(metric(report["launches"][2], store_sectors), 32);

  const Json& memories = launch_of(report, "memories");
  EXPECT_EQ(on_line(memories, "local", "l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum"), 16 * 4);
  EXPECT_EQ(on_line(memories, "constant", "drywarp__constant_addresses_per_request.ratio"), 8);
  EXPECT_EQ(on_line(memories, "constant", "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum"), 3);
  EXPECT_EQ(on_line(memories, "joined", "smsp__inst_executed_op_shared_ld.sum"), 1);
  EXPECT_EQ(on_line(memories, "shared-atomic", "drywarp__atomic_lanes_per_address.ratio"), 8);
  EXPECT_EQ(on_line(memories, "reduction", "drywarp__atomic_lanes_per_address.ratio"), 16);
  EXPECT_EQ(on_line(memories, "reduction", "l1tex__t_requests_pipe_lsu_mem_global_op_red.sum"), 1);
  EXPECT_EQ(on_line(memories, "narrowed", load_efficiency), 25);
  EXPECT_EQ(on_line(memories, "async", load_sectors), 4);

  const Json& generic = launch_of(report, "generic");
  EXPECT_EQ(on_line(generic, "generic", load_sectors), 3);
  EXPECT_EQ(on_line(generic, "generic", "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum"), 1);
  EXPECT_EQ(metric(launch_of(report, "busy"), "drywarp__flops_single.sum"), 32 * 10 * 2);

  const Json& fetch = line_of(launch_of(report, "call_sites"), kernels_source, "[fetch]");
  EXPECT_EQ(metric(fetch, threads_metric), 300 * 48);
  ASSERT_EQ(fetch["call_sites"].size(), 2);
  EXPECT_EQ(metric(fetch["call_sites"][0], threads_metric), 300);
  EXPECT_EQ(metric(fetch["call_sites"][1], threads_metric), 300 * 48);
  EXPECT_EQ(metric(fetch["call_sites"][1], "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"), 300 * 3 * 6);

  EXPECT_THAT(result.errors,
              HasSubstr("32 sectors a request where 4 would do: neighbouring lanes are 4,096 bytes apart"));
  EXPECT_THAT(result.errors, HasSubstr("items[index_in_grid() * stride] = 1;"));
}

TEST_F(Profiling, GivesTheSameFiguresInBothEnginesOnAnyThreads) {
  const Json interpreted = report_of({"--engine", "interpreter", "--threads", "1", program("kernels"), "count"});
  const Json compiled = report_of({"--engine", "jit", "--threads", "3", program("kernels"), "count"});
  EXPECT_EQ(Json::diff(interpreted["launches"], compiled["launches"]), Json::array());
}

TEST_F(Profiling, TimesEventsAsTheCardWouldOverlapTheWork) {
  const Json report = report_of({"--trace", "trace.json", program("kernels"), "overlap"});
  std::map<std::string, double> times = printed_times(result);
  const auto expect_ratio = [&](const char* name, const char* alone, double ratio) {
    EXPECT_NEAR(times.at(name) / times.at(alone), ratio, 0.1 * ratio) << name;
  };
  EXPECT_NEAR(times["narrow"], metric(report["launches"][0], time_metric) / 1000, 10);
  expect_ratio("narrow_in_line", "narrow", 2);
  expect_ratio("narrow_abreast", "narrow", 1);
  expect_ratio("narrow_depth_first", "narrow", 2);
  expect_ratio("narrow_with_host_wait", "narrow", 2);
  expect_ratio("graph", "narrow", 2);
  expect_ratio("wide_abreast", "wide", 2);
  expect_ratio("copies_one_way", "copy", 2);
  expect_ratio("copies_both_ways", "copy", 1);

  const Json last(report["timeline"].end() - 3, report["timeline"].end());
  EXPECT_LT(last[1]["end"], last[0]["end"]) << "the urgent kernel overtakes the wide one";
  EXPECT_GE(last[2]["start"], last[0]["end"]) << "the ordinary one does not";

  const Json events = Json::parse(read("trace.json"))["traceEvents"];
  EXPECT_EQ(std::ranges::count_if(events, [](const Json& event) { return event["ph"] == "X"; }),
            report["timeline"].size());
  EXPECT_EQ(events.back()["name"], "urgent");
  EXPECT_EQ(events.back()["ts"], last[2]["start"].get<double>() / 1000);

  options.environment = {"CUDA_DEVICE_MAX_CONNECTIONS=1"};
  times = printed_times(profile({program("kernels"), "overlap"}));
  expect_ratio("narrow_depth_first", "narrow", 3);
}

TEST_F(Profiling, PrintsChosenMetricsOfChosenKernels) {
  const std::string chosen = std::string(store_sectors) + ",launch__thread_count";
  const std::string csv =
      profile({"--csv", "--metrics", chosen, "--kernel", "strided", program("kernels"), "count"}).errors;
  EXPECT_THAT(csv, testing::StartsWith(R"("ID","Process ID","Process Name","Host Name","Kernel Name",)"));
  EXPECT_THAT(csv, HasSubstr(R"x("void strided<int>(int*, int)","1","0","(64, 1, 1)","(4, 1, 1)","0","9.0")x"));
  EXPECT_THAT(csv, HasSubstr(std::string(store_sectors) + R"(","sector/request","32","counted")"));
  EXPECT_EQ(std::ranges::count(csv, '\n'), 1 + 2 * 2);

  result = profile({"--csv", "--page", "raw", "--metrics", chosen, "--log-file", "log", program("kernels"), "count"});
  EXPECT_EQ(result.errors, "");
  EXPECT_THAT(read("log"), HasSubstr(R"("9.0","4","19,200")"));
  EXPECT_THAT(profile({"--metrics", "gpu__time_duration", program("kernels"), "count"}).errors, HasSubstr("estimated"));
  EXPECT_THAT(profile({"--lines", program("kernels"), "count"}).errors,
              testing::ContainsRegex("kernels.cu:[0-9]+ +[0-9]+ +14,400 "));
}

TEST_F(Profiling, FailsWhereARequirementDoes) {
  const std::string bound = std::string(store_sectors) + "<=4";
  result = profile({"--require", bound, program("kernels"), "count"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.errors, HasSubstr("  strided<int><<<4, 64>>>: 32\n"));
  EXPECT_EQ(profile({"--require", bound, "--kernel", "call_*", program("kernels"), "count"}).status, 0);
  result = profile({"--require", bound, "--kernel", "misspelt", program("kernels"), "count"});
  EXPECT_EQ(result.status, 125);
  EXPECT_THAT(result.errors, HasSubstr("no launch has a value"));
}

TEST_F(Profiling, SumsTheLaunchesThatItDoesNotListButStillTestsThem) {
  const Json report = report_of({"--max-launches", "10", program("kernels"), "many", "30000"});
  EXPECT_EQ(report["launches"].size(), 10);
  EXPECT_EQ(report["unlisted"][0]["count"], 29990);
  EXPECT_THAT(result.errors, HasSubstr("30,000 launches"));
  EXPECT_EQ(
      profile({"--max-launches", "1", "--require", std::string(store_sectors) + "<=4", program("kernels"), "many", "9"})
          .status,
      1);
}

TEST_F(Profiling, ReportsOnProgramsThatEndBadly) {
  EXPECT_EQ(report_of({program("kernels"), "unawaited"})["launches"].size(), 1);
  result = profile({"--json", "report.json", program("kernels"), "fault"});
  EXPECT_EQ(result.status, 3);
  EXPECT_EQ(Json::parse(read("report.json"))["launches"][0]["failed"], true);
  EXPECT_EQ(report_of({"--html", "page.html", "true"})["launches"], Json::array());
}

TEST_F(Profiling, FollowsChildProcesses) {
  const std::string twice = R"("$0" forked && "$0" many 1)";
  const Json launches = report_of({"sh", "-c", twice, program("kernels")})["launches"];
  ASSERT_EQ(launches.size(), 7);
  EXPECT_EQ(launches[0]["kernel"], "call_sites");
  EXPECT_EQ(launches[6]["kernel"], "strided<int>");
}

TEST_F(Profiling, RefusesBadOptionsBeforeTheProgramRuns) {
  const std::vector<std::pair<Words, std::string>> cases{
      {{"--metrics", "gpu__time"}, "the nearest is gpu__time_duration.sum"},
      {{"--metrics", "all,"}, "no metric is called ''"},
      {{"--require", "gpu__time_duration.sum"}, "is no requirement"},
      {{"--kernel", "regex:("}, "no regular expression"},
      {{"--max-launches", "-1"}, "whole number"},
      {{"--page", "source"}, "details or raw"},
      {{"--json", "missing/report.json"}, "missing/report.json"},
      {{"--json", "one", "--html", "./one"}, "two reports"}};
  for (auto [words, message] : cases) {
    words.insert(words.end(), {"echo", "ran"});
    result = profile(words);
    EXPECT_EQ(result.status, 125) << message;
    EXPECT_THAT(result.errors, HasSubstr(message));
    EXPECT_EQ(result.output, "");
  }
}

TEST_F(Profiling, TakesTheSpeedsFromTheDeviceFile) {
  write_file(folder.path() / "slow.json", R"({"version": 1, "base": "h100", "speeds": {"launch_ns": 1000000}})");
  EXPECT_NEAR(metric(report_of({"--device", "slow.json", program("kernels"), "count"})["launches"][0], time_metric),
              1e6, 1e4);
  for (const std::string speeds : {R"({"launch": 1})", R"({"launch_ns": 0})", "3"}) {
    write_file(folder.path() / "bad.json", R"({"version": 1, "base": "h100", "speeds": )" + speeds + "}");
    EXPECT_EQ(profile({"--device", "bad.json", "true"}).status, 125) << speeds;
  }
}

TEST_F(Profiling, WritesAPageThatWorksInABrowser) {
  if (!is_installed(BROWSER)) GTEST_SKIP() << "install Chromium to test the page";
  report_of({"--html", "page.html", program("kernels"), "count"});
  write_file(folder.path() / "test.html",
             read("page.html") + "<script>" + read_file(SOURCES "/tests/profile/page_test.js") + "</script>");
  expect_page_passes(folder.path() / "test.html");
}

}  // namespace
}  // namespace drywarp::profile
