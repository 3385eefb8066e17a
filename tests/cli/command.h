// Runs the command as a user does, in a folder of the test's own.
#pragma once

#include "support/file.h"
#include "support/process.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace drywarp {

namespace fs = std::filesystem;
using testing::HasSubstr;
using Words = std::vector<std::string>;

// Of the squares of 1 to 100.
inline constexpr const char* sum = "338350\n";

inline std::string program(const std::string& name) { return PROGRAMS "/" + name; }

inline size_t count_of(std::string_view part, std::string_view text) {
  size_t count = 0;
  for (size_t at = 0; (at = text.find(part, at)) != text.npos; at += part.size()) ++count;
  return count;
}

inline void expect_output(const ProcessResult& result, const std::string& output) {
  EXPECT_EQ(result.output, output);
  EXPECT_EQ(result.errors, "");
  EXPECT_EQ(result.status, 0);
}

inline void expect_failure(const ProcessResult& result, const Words& phrases) {
  EXPECT_EQ(result.status, 125);
  EXPECT_EQ(count_of("drywarp: ", result.errors), 1) << result.errors;
  for (const std::string& phrase : phrases) EXPECT_THAT(result.errors, HasSubstr(phrase));
}

// Each test has a folder of its own, with a cache of its own, and runs the command there.
class Command : public testing::Test {
 protected:
  ProcessResult drywarp(Words words) {
    words.insert(words.begin(), DRYWARP);
    return run_process(words, options);
  }

  ProcessResult run(Words words) {
    words.insert(words.begin(), "run");
    return drywarp(words);
  }

  // A shell line in which "$0" is the command.
  ProcessResult shell(const std::string& line) { return run_process({"sh", "-c", line, DRYWARP}, options); }

  void write(const fs::path& name, std::string_view bytes, bool is_executable = false) const {
    const fs::path path = folder.path() / name;
    fs::create_directories(path.parent_path());
    write_file(path, bytes);
    if (is_executable) fs::permissions(path, fs::perms::owner_all);
  }

  std::string read(const fs::path& name) const { return read_file(folder.path() / name); }

  TemporaryFolder folder;
  ProcessOptions options{.folder = folder.path(),
                         .environment = {"DRYWARP_CACHE_DIR=" + (folder.path() / "cache").native()}};
};

}  // namespace drywarp
