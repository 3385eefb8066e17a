// Every planted fault is found, at its lines, and nothing is said of a correct program.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>
#include <sstream>

#include "checked_run.h"
#include "support/source_files.h"

namespace drywarp::check {
namespace {

using Lines = std::set<std::string>;  // "file:line"

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

// By case.
std::map<std::string, Lines> marked_lines() {
  std::map<std::string, Lines> marked;
  for (const auto& entry : std::filesystem::directory_iterator(CASES)) {
    std::string names;
    int number = 0;
    for (const std::string& line : split(read_file(entry.path()), '\n')) {
      ++number;
      const size_t above = line.find("  // v "), beside = line.find("  // <- ");
      names += line.substr(std::min({above, beside, line.size()}));
      if (above != line.npos) continue;
      for (const std::string& name : split(std::exchange(names, {}), ' '))
        marked[name].insert(entry.path().filename().native() + ":" + std::to_string(number));
    }
  }
  return marked;
}

Lines shown_lines(const nlohmann::json& findings) {
  Lines lines;
  for (const auto& finding : findings) {
    for (const auto& place : finding["places"])
      lines.insert(std::filesystem::path(place["file"].get<std::string>()).filename().native() + ":" +
                   place["line"].dump());
  }
  return lines;
}

struct Way {
  const char* name;
  const char* program;
  std::vector<std::string> options;
  std::set<std::string> left_out;
};

// clang's code for the first three has no fault, and it ignores the fourth's __cluster_dims__.
const std::set<std::string> not_for_clang = {"misaligned_vector", "lock_without_acquire", "first_at_a_lock",
                                             "cluster_barrier"};

class Cases : public testing::TestWithParam<Way> {};

TEST_P(Cases, FaultsAreFoundAndTheirTwinsPass) {
  const Way& way = GetParam();
  if (!exists(std::filesystem::path(PROGRAMS) / way.program)) GTEST_SKIP() << "its compiler is not installed";
  std::map<std::string, Lines> marked = marked_lines();
  const std::vector<std::string> rows = split(run_checked({}, way.program).output, '\n');
  ASSERT_GT(rows.size(), 25);
  for (const std::string& row : rows) {
    SCOPED_TRACE(row);
    const std::vector<std::string> fields = split(row + ",", ',');
    const std::string &name = fields[0], &kind = fields[1];
    if (way.left_out.contains(name)) continue;
    std::vector<std::string> options = split(fields[2], ' ');
    options.insert(options.end(), way.options.begin(), way.options.end());

    const CheckedRun good = run_checked(options, way.program, {name, "good"});
    EXPECT_EQ(good.status, 0);
    EXPECT_THAT(good.errors, is_clean_verdict());
    if (kind.empty()) continue;

    // Two host threads that reach a word in the same instant can miss each other's records.
    options.insert(options.end(), {"--threads", "1"});
    const CheckedRun bad = run_checked(options, way.program, {name, "bad"});
    EXPECT_EQ(bad.status, 1) << bad.errors;
    for (const auto& finding : bad.findings()) EXPECT_EQ(finding["kind"], kind) << bad.errors;
    EXPECT_FALSE(marked[name].empty());
    const auto mends = [&](const auto& finding) {
      return finding["help"].template get<std::string>().find(fields[3]) != std::string::npos;
    };
    EXPECT_TRUE(std::ranges::any_of(bad.findings(), mends)) << bad.errors;
    if (bad.findings().empty()) continue;
    // Its PTX does not say where a function of the toolkit was inlined.
    const auto is_toolkits = [](const auto& place) { return is_system_source(place["file"]); };
    if (!way.left_out.empty() && std::ranges::any_of(bad.findings().at(0)["places"], is_toolkits)) continue;
    EXPECT_THAT(shown_lines(bad.findings()), testing::IsSupersetOf(marked[name])) << bad.errors;
  }
}

INSTANTIATE_TEST_SUITE_P(All, Cases,
                         testing::Values(Way{"Interpreted", "cases", {"--engine", "interpreter"}},
                                         Way{"Compiled", "cases", {"--engine", "jit"}},
                                         Way{"Shuffled", "cases", {"--engine", "interpreter", "--seed", "1"}},
                                         Way{"HopperInterpreted", "cases_hopper", {"--engine", "interpreter"}},
                                         Way{"HopperCompiled", "cases_hopper", {"--engine", "jit"}},
                                         Way{"BuiltForDebugging", "cases_debug", {}},
                                         Way{"BuiltByNvcc12", "cases_cuda12", {}},
                                         Way{"BuiltByClang", "cases_clang", {}, not_for_clang}),
                         [](const auto& way) { return way.param.name; });

TEST(NestedLaunches, AChildComesAfterWhatItsParentDidBefore) {
  const CheckedRun good = run_checked({}, "nested");
  EXPECT_EQ(good.status, 0) << good.errors;
  const CheckedRun bad = run_checked({}, "nested", {"races"});
  EXPECT_THAT(bad.errors, testing::HasSubstr("error: race on global memory between "));
}

TEST(NestedLaunches, MayBeTooManyAndMayNotShareTheirParentsMemory) {
  EXPECT_EQ(run_checked({}, "nested", {"many"}).findings().at(0)["kind"], "limit");
  EXPECT_THAT(run_checked({}, "nested", {"shared"}).errors,
              testing::HasSubstr("another launch's shared or local memory"));
}

TEST(NestedLaunches, AreSelectedOneByOne) {
  for (const char* kernel : {"parent", "increment"}) {
    const CheckedRun run = run_checked({"--kernel", kernel}, "nested");
    EXPECT_EQ(run.status, 0) << run.errors;
    EXPECT_THAT(run.errors, testing::HasSubstr(" of 4 launches: no findings"));
  }
}

TEST(Libraries, CubAndThrustAreCorrect) {
  const CheckedRun run = run_checked({}, "libraries");
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.errors, is_clean_verdict());
}

}  // namespace
}  // namespace drywarp::check
