// The library replacements under the commands: the other tests of this program, planted faults, and the timeline.
#include <gmock/gmock.h>

#include <filesystem>

#include "../verdict.h"
#include "arrays.h"
#include "support/file.h"
#include "support/process.h"

namespace drywarp::test {
namespace {

using testing::HasSubstr;

ProcessResult run_own_tests(std::vector<std::string> words, const std::string& filter) {
  words.insert(words.end(),
               {std::filesystem::read_symlink("/proc/self/exe"), "--gtest_brief", "--gtest_filter=" + filter});
  return run_process(words);
}

TEST(Command, TheOtherTestsPassUnderRun) {
  const ProcessResult result = run_own_tests({DRYWARP, "run"}, "-Command.*");
  EXPECT_EQ(result.status, 0) << result.output << result.errors;
}

TEST(Command, NoCallStraysBeyondItsArrays) {
  for (const char* setting : {"DRYWARP_TEST_FENCE=before", "DRYWARP_TEST_FENCE=after"}) {
    const ProcessResult result =
        run_own_tests({"env", setting, DRYWARP, "run", "--seed", "1"}, "-Command.*:*Statuses.*");
    EXPECT_EQ(result.status, 0) << setting << result.output << result.errors;
  }
}

// Every array has just the size that its call needs, and no value where the call may not read.
TEST(Command, CheckFindsNothingInCorrectCalls) {
  const ProcessResult result =
      run_own_tests({"env", "DRYWARP_TEST_LEAVE_UNSET=1", DRYWARP, "check", "--seed", "1"}, "-Command.*:*Statuses.*");
  EXPECT_EQ(result.status, 0) << result.output;
  EXPECT_THAT(result.errors, is_clean_verdict());
  EXPECT_THAT(run_process({DRYWARP, "check", FAULTS}).errors, is_clean_verdict());
}

TEST(Command, CheckNamesEachFaultAndItsLine) {
  const std::map<std::string, std::string> messages{
      {"short", "cublasSgemm reads `A` up to 4 bytes past the end of global memory"},
      {"wide", "cublasSgemm reads `A` up to 252 bytes past the end of global memory"},
      {"narrow", "cublasSgemm fails with CUBLAS_STATUS_INVALID_VALUE: `lda` is 63, and must be at least 64"},
      {"host", "which is not device memory"},
      {"scalar", "`alpha` points to device memory"},
      {"unwritten", "cublasSgemm reads `A[0]` in global memory, which nothing has written"},
      {"freed", "cublasSgemm reads `A` in freed global memory"},
      {"misaligned", "which is not a multiple of 4"},
      {"race", "race on global memory between cublasS"},
      {"early", "cublasScopy"},
      {"index", "cusparseSpMV finds 2 in `csrColInd[1]`, where only 0 to 1 would do"}};
  for (const auto& [fault, message] : messages) {
    const ProcessResult result = run_process({DRYWARP, "check", FAULTS, fault});
    SCOPED_TRACE(result.errors);
    EXPECT_EQ(result.status, 1) << fault;
    EXPECT_THAT(result.errors, HasSubstr(message));
    EXPECT_EQ(result.errors.find("error: "), result.errors.rfind("error: ")) << "one mistake is one finding";
    // A comment that has a line to itself marks the next.
    std::istringstream source(read_file(SOURCE_FOLDER "/tests/blas/faults.cpp"));
    int number = 0, marks = 0;
    for (std::string line; ++number, std::getline(source, line);) {
      const size_t comment = line.find("  //");
      if (comment == std::string::npos || (line + " ").find(" " + fault + " ", comment) == std::string::npos) continue;
      EXPECT_THAT(result.errors, HasSubstr("faults.cpp:" + std::to_string(number + (comment == 0 ? 1 : 0))));
      ++marks;
    }
    EXPECT_GT(marks, 0);
  }
}

TEST(Command, ABadPointerIsTheCardsErrorUnderRun) {
  const ProcessResult host = run_process({DRYWARP, "run", FAULTS, "host"});
  EXPECT_EQ(host.output, "0 cudaErrorIllegalAddress\n");
  EXPECT_THAT(host.errors, HasSubstr("cublasSgemm reads 16384 bytes of `B`"));
  EXPECT_EQ(run_process({DRYWARP, "run", FAULTS, "short"}).output, "0 cudaSuccess\n");
  EXPECT_EQ(run_process({DRYWARP, "run", FAULTS, "scalar"}).output, "7 cudaSuccess\n");
  EXPECT_EQ(run_process({DRYWARP, "run", FAULTS, "unfinished"}).status, 0);
}

TEST(Command, AMissingFunctionNamesItselfOnce) {
  const ProcessResult result = run_process({DRYWARP, "run", FAULTS, "missing"});
  EXPECT_EQ(result.status, 125);
  EXPECT_EQ(result.output, "15 15 0 cudaSuccess\n");
  EXPECT_THAT(
      result.errors,
      testing::EndsWith("error: cublasLoggerConfigure is not supported yet; it returns CUBLAS_STATUS_NOT_SUPPORTED\n"));
  EXPECT_EQ(result.errors.find("cublasLogger"), result.errors.rfind("cublasLogger"));
}

TEST(Command, ALibraryIsReplacedUnderAnyPathAndInEitherVersion) {
  for (const auto& [name, version] : std::map<std::string, std::string>{
           {"libcublas.so", "13"}, {"/absent/libcublas.so.13.9.9", "13"}, {"libcublas.so.12", "12"}}) {
    EXPECT_EQ(run_process({DRYWARP, "run", FAULTS, "open", name, "libcublas.so." + version}).status, 0) << name;
  }
}

TEST(Command, AStaticLibraryIsRefusedByName) {
  const ProcessResult result =
      run_process({DRYWARP, "run", std::filesystem::path(FAULTS).replace_filename("static_library")});
  EXPECT_EQ(result.status, 125);
  EXPECT_THAT(result.errors, HasSubstr("link it with -lcublas, not -lcublas_static"));
}

TEST(Command, ProfileShowsCallsOnItsTimeline) {
  const TemporaryFolder folder;
  const std::string report = folder.path() / "report.json";
  const ProcessResult result = run_process({DRYWARP, "profile", "--json", report, FAULTS});
  ASSERT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.errors, testing::ContainsRegex("cublasSgemm +1( +[0-9.]+ us){2} +49,152"));
  for (const char* text : {"\"library call\"", "\"cublasSgemm\"", "\"cusparseSpMV\"", "49152"})
    EXPECT_THAT(read_file(report), HasSubstr(text));
}

}  // namespace
}  // namespace drywarp::test
