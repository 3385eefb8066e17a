// What users have stored with a release: the files of stored/ are that release's, and never change.
#include "command.h"

#include <nlohmann/json.hpp>

namespace drywarp {
namespace {

std::string stored(const std::string& name) { return TESTS "/stored/" + name; }

// A value's path without its indices, and its type.
void add_fields(const nlohmann::json& value, const std::string& path, std::set<std::string>& fields) {
  fields.insert(path + ": " + value.type_name());
  if (!value.is_structured()) return;
  for (const auto& [key, item] : value.items()) add_fields(item, path + '/' + (value.is_array() ? "" : key), fields);
}

std::set<std::string> fields_of(const std::string& text) {
  std::set<std::string> fields;
  add_fields(nlohmann::json::parse(text), "", fields);
  return fields;
}

TEST_F(Command, ReadsStoredDeviceFiles) {
  const Words query = {"nvidia-smi", "--query-gpu=name,compute_cap,memory.total", "--format=csv,noheader"};
  for (const auto& [file, answer] : {std::pair{"device-1.json", "Stored card, 9.0, 81079 MiB\n"},
                                     {"device-with-base-1.json", "Stored variant, 9.0, 143155 MiB\n"}}) {
    options.environment.resize(1);
    options.environment.push_back("DRYWARP_DEVICE=" + stored(file));
    expect_output(run(query), answer);
    EXPECT_EQ(drywarp({"profile", program("plain")}).output, sum);
  }
}

TEST_F(Command, ReadsStoredSuppressions) {
  const ProcessResult result = drywarp({"check", "--suppressions", stored("suppressions-1.json"), program("rotate")});
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.errors, testing::MatchesRegex("drywarp: checked 1 launch: no findings, [0-9] suppressed\n"));
}

// A script that reads the stored report finds every field in today's, which may take its place.
TEST_F(Command, KeepsEveryFieldOfStoredReports) {
  const std::string rotate = program("rotate");
  for (const Words& words :
       {Words{"check", "--json", "report.json", "sh", "-c", "\"$0\"; true", rotate},
        Words{"profile", "--json", "report.json", rotate}, Words{"inspect", "--json", "report.json", rotate}}) {
    const std::string old = read_file(stored(words[0] + "-1.json"));
    write("report.json", old);
    EXPECT_LE(drywarp(words).status, 1) << words[0];
    EXPECT_EQ(nlohmann::json::parse(read("report.json"))["version"], 1);
    const std::set<std::string> fields = fields_of(read("report.json"));
    for (const std::string& field : fields_of(old)) EXPECT_TRUE(fields.contains(field)) << words[0] << field;
  }
}

}  // namespace
}  // namespace drywarp
