// Each exercise fails as it is given, and passes with the answer on the page of answers. So do the tutorial's commands.
#include "profiling.h"
#include "support/environment.h"
#include "support/words.h"

namespace drywarp::profile {
namespace {

namespace fs = std::filesystem;

const fs::path exercises = SOURCES "/exercises";

class FirstHour : public Profiling {
 protected:
  FirstHour() {
    options.environment = {"PATH=" + fs::path(DRYWARP).parent_path().native() + ':' +
                           std::string(environment_value("PATH"))};
  }
};

TEST_F(FirstHour, MarksEachExerciseAndItsAnswer) {
  fs::copy(exercises / "exercise.cuh", folder.path());
  const std::string answers = read_file(exercises / "answers.md");
  int marked = 0;
  for (const fs::path& path : fs::directory_iterator(exercises)) {
    if (path.extension() != ".cu") continue;
    SCOPED_TRACE(path);
    std::string code = read_file(path), removed, added;
    const std::string_view answer = std::string_view(answers).substr(answers.find("## " + path.stem().native()));
    for (const std::string_view line : split_lines(answer.substr(0, answer.find("\n## ")))) {
      if (line.starts_with('-') || line.starts_with('+'))
        (line[0] == '-' ? removed : added).append(line.substr(1)) += '\n';
    }
    const auto mark = [&] {
      write_file(folder.path() / "own.cu", code);
      return result = run_process({exercises / "mark", "own.cu"}, options);
    };
    EXPECT_EQ(mark().status, 1);
    EXPECT_THAT(
        result.output + result.errors,
        testing::ContainsRegex(code.find("// require:") != code.npos ? "does not hold" : ": [0-9]+ finding|should be"));
    code.replace(code.find(removed), removed.size(), added);
    EXPECT_EQ(mark().status, 0) << result.output << result.errors;
    ++marked;
  }
  EXPECT_EQ(marked, 12);
}

// In a block of a console, a command follows "$ ", and each other line but "..." is among what it prints.
TEST_F(FirstHour, PrintsWhatTheTutorialShows) {
  const auto consoles_of = [](const char* page) {
    std::vector<std::string> lines;
    bool is_within = false;
    for (const std::string text = read_file(page); const std::string_view line : split_lines(text)) {
      if (line.starts_with("```")) {
        is_within = line == "```console";
      } else if (is_within && line != "...") {
        lines.emplace_back(line);
      }
    }
    return lines;
  };
  const std::vector lines = consoles_of(SOURCES "/docs/tutorial.md");
  EXPECT_EQ(lines, consoles_of(SOURCES "/docs/tutorial.zh.md"));
  ASSERT_GT(lines.size(), 10);
  options.folder = SOURCES;
  for (const std::string& line : lines) {
    if (line.starts_with("$ ")) {
      result = run_process({"sh", "-c", line.substr(2) + " 2>&1"}, options);
    } else {
      EXPECT_THAT(result.output, testing::HasSubstr(line));
    }
  }
}

}  // namespace
}  // namespace drywarp::profile
