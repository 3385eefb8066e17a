// The forms of the report, and the options that choose what is in it.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>

#include "check/messages.h"
#include "checked_run.h"

namespace drywarp::check {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

CheckedRun run_bad(const std::string& name, const std::vector<std::string>& options = {}) {
  return run_checked(options, "cases", {name, "bad"});
}

CheckedRun run_suppressing(std::string_view text) {
  const TemporaryFolder folder;
  write_file(folder.path() / "known.json", text);
  return run_bad("between_lanes", {"--suppressions", folder.path() / "known.json"});
}

TEST(Text, ShowsBothSidesWithTheirSource) {
  const CheckedRun run = run_bad("between_lanes");
  EXPECT_THAT(run.errors, testing::MatchesRegex(R"(error: race on shared memory `slots\[1\]` in pair_sums<<<1, 32>>>
  --> races.cuh:[0-9]+   written by thread 1 of block 0
 +[0-9]+ \|   slots\[threadIdx.x\] = int\(threadIdx.x\);[^
]*
  --> races.cuh:[0-9]+   read by thread 0 of block 0, with no barrier in between
 +[0-9]+ \|   out\[threadIdx.x\] = slots\[threadIdx.x \^ 1\];[^
]*
  help: [^
]*__syncwarp[^
]*
  seen 32 times

drywarp: checked 1 launch: 1 finding \(1 race\)
)"));
  EXPECT_EQ(run.report["version"], 1);
  EXPECT_EQ(run.findings()[0]["kernel"], "pair_sums");
  EXPECT_EQ(run.findings()[0]["count"], 32);
  EXPECT_THAT(run_bad("between_lanes", {"--color", "always"}).errors, HasSubstr("\x1b[1;31merror: "));
}

TEST(Text, NamesTheCallAndTheAllocation) {
  EXPECT_THAT(run_bad("freed_twice").errors,
              HasSubstr("error: cudaFree fails with cudaErrorInvalidValue: the memory is freed already\n"));
  EXPECT_THAT(run_bad("bad_launch").errors, HasSubstr("error: a launch fails with "));
  EXPECT_THAT(run_bad("past_the_end").errors,
              ContainsRegex("132 bytes allocated here\n.*cudaMalloc.*\n +called from memory.cuh:"));
}

TEST(Text, ShowsPtxWithoutLineInformation) {
  const CheckedRun run = run_checked({}, "nested", {"races"});
  EXPECT_THAT(run.errors, ContainsRegex(R"(nested[.0-9]*\.ptx:[0-9]+ .*\| st\.global)"));
  EXPECT_THAT(run.errors, HasSubstr("-lineinfo"));
  EXPECT_THAT(run.errors, HasSubstr("allocated here, in `main`"));
}

TEST(Formats, KeepTheUsersTextAsText) {
  const TemporaryFolder folder;
  const std::filesystem::path source = folder.path() / "a b <i>é.cu", page = folder.path() / "page.html",
                              sarif = folder.path() / "log.sarif";
  write_file(source,
             "\xEF\xBB\xBF__global__ void k(int* p) {\r\n  p[1] = 1;  // </pre><script>\x1b[2J\r\n}\r\n"
             "int main() { int* p; cudaMalloc(&p, 4); k<<<1, 1>>>(p); cudaDeviceSynchronize(); return *p; }\r\n");
  const CheckedRun run = run_checked({"--html", page, "--sarif", sarif}, source);
  EXPECT_EQ(run.status, 128 + SIGSEGV);  // which loses no finding
  EXPECT_THAT(run.errors, HasSubstr("    2 |   p[1] = 1;  // </pre><script>\uFFFD[2J\n"));
  EXPECT_THAT(run.errors, HasSubstr("error: the host reads the device's global memory"));
  EXPECT_THAT(read_file(page),
              AllOf(HasSubstr("&#60;/pre&#62;&#60;script&#62;"), Not(HasSubstr("<script>")), Not(HasSubstr("<i>"))));

  const nlohmann::json result = nlohmann::json::parse(read_file(sarif))["runs"][0]["results"][0];
  EXPECT_EQ(result["ruleId"], "out-of-bounds");
  const nlohmann::json& location = result["locations"][0]["physicalLocation"];
  EXPECT_THAT(location["artifactLocation"]["uri"].get<std::string>(), testing::EndsWith("/a%20b%20%3Ci%3E%C3%A9.cu"));
  EXPECT_EQ(location["region"]["startLine"], 2);
  EXPECT_EQ(result["relatedLocations"][0]["physicalLocation"]["region"]["startLine"], 4);
}

TEST(Formats, ThePageShowsTheSourceAroundAndBothHistories) {
  const TemporaryFolder folder;
  run_bad("write_after_read", {"--html", folder.path() / "page.html"});
  const std::string page = read_file(folder.path() / "page.html");
  EXPECT_THAT(page, HasSubstr("T value = T(threadIdx.x);"));
  EXPECT_THAT(page, ContainsRegex(R"(<div class="histories"><pre>.*__syncthreads.*</pre><pre>.*__syncthreads)"));
}

TEST(Text, PassesOnWhatOnlyTheCompilerSees) {
  const TemporaryFolder folder;
  write_file(folder.path() / "sum.cu",
             "__global__ void k(int* p) {\n  int sum;\n  sum += *p;\n  *p = sum;\n}\nint main() {}\n");
  for (const char* turn : {"compiled", "cached"}) {
    const CheckedRun run = run_checked({}, folder.path() / "sum.cu");
    EXPECT_EQ(run.status, 1) << turn;
    EXPECT_THAT(run.errors, ContainsRegex("error: the variable `sum` is used before it has a value\n  --> .*sum.cu:3 "))
        << turn;
  }
}

TEST(Formats, AFindingSurvivesTheMailbox) {
  const Finding sent{Kind::leak, "a\tb\nc\\n", "k", "", {{"role", {{"\xFF.cu", 3}}, "ptx", {{"a.out", 77}}}, {}}};
  const Inbox inbox;
  send_finding("1:0", sent);
  send_count("1:0", 9);
  const std::vector<Finding> received = inbox.read().findings;
  ASSERT_EQ(received.size(), 1);
  EXPECT_EQ(received[0].count, 9);
  EXPECT_EQ(received[0].message, sent.message);
  ASSERT_EQ(received[0].places.size(), 2);
  EXPECT_EQ(received[0].places[0].lines, sent.places[0].lines);
  EXPECT_EQ(received[0].places[0].frames[0].offset, 77);
}

TEST(Choosing, KindsAndKernels) {
  EXPECT_EQ(run_bad("between_lanes", {"--only", "memory,sync"}).status, 0);
  EXPECT_EQ(run_bad("between_lanes", {"--only", "race"}).status, 1);
  EXPECT_EQ(run_bad("absent_lane", {"--only", "sync"}).status, 1);
  EXPECT_EQ(run_bad("leak", {"--skip", "leak"}).status, 0);
  EXPECT_EQ(run_bad("bytes_of_a_word", {"--kernel", "rotate_shared"}).status, 1);
  EXPECT_EQ(run_bad("bytes_of_a_word", {"--kernel", "*<int>"}).status, 125);
  EXPECT_THAT(run_bad("bytes_of_a_word", {"--launch-skip", "1"}).errors, HasSubstr("leaves no launch to check"));
  // What stops a kernel is told in any case.
  EXPECT_THAT(run_bad("null_pointer", {"--only", "race"}).errors, HasSubstr("illegal address"));
  const CheckedRun deadlock = run_bad("deadlock", {"--only", "race"});
  EXPECT_THAT(deadlock.errors, HasSubstr("deadlock"));
}

TEST(Choosing, Suppressions) {
  const CheckedRun hidden = run_suppressing(
      "\xEF\xBB\xBF"
      R"({"version": 1, "suppressions": [  // known
    {"kind": "race", "kernel": "pair_*", "file": "cases/races.cuh", "message": "`slots", "reason": "meant"}]})");
  EXPECT_EQ(hidden.status, 0);
  EXPECT_EQ(hidden.errors, "drywarp: checked 1 launch: no findings, 1 suppressed\n");
  for (const std::string entry :
       {R"("kind": "leak")", R"("kernel": "pair")", R"("file": "aces.cuh")", R"("file": "races.cuh", "line": 1)"})
    EXPECT_EQ(run_suppressing(R"({"version": 1, "suppressions": [{)" + entry + "}]}").status, 1) << entry;
}

TEST(Choosing, MistakesAreNamedBeforeTheProgramRuns) {
  const std::pair<CheckedRun, const char*> mistakes[] = {
      {run_bad("printed", {"--only", "races"}), "'races' is no kind"},
      {run_bad("printed", {"--only", "race", "--skip", "race"}), "nothing to look for"},
      {run_bad("printed", {"--sarif", "/no/such/folder/log"}), "/no/such/folder"},
      {run_bad("printed", {"--sarif", PROGRAMS "/twice", "--html", PROGRAMS "/twice"}), "cannot both go to"},
      {run_bad("printed", {"--suppressions", "missing.json"}), "missing.json"},
      {run_suppressing("{\n[}"), "line 2"},
      {run_suppressing(R"({"version": 2, "suppressions": []})"), "version 2"},
      {run_suppressing(R"({"version": 1, "suppressions": [{"kernal": "k"}]})"), R"(entry 1: "kernal" is unknown)"},
      {run_suppressing(R"({"version": 1, "suppressions": [{"reason": "all"}]})"), "every finding"},
  };
  for (const auto& [run, words] : mistakes) {
    EXPECT_EQ(run.status, 125) << words;
    EXPECT_THAT(run.errors, HasSubstr(words));
    EXPECT_EQ(run.output, "");
  }
}

}  // namespace
}  // namespace drywarp::check
