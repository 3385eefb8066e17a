// The way from a source to a program, told by the files that the compiler has left behind.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace drywarp::inspect {

struct KeptBuild {
  std::filesystem::path source;
  std::filesystem::path compiler;
  bool is_clang = false;
  std::vector<std::filesystem::path> files;  // Under the compiler's own names.
  std::filesystem::path commands;
  std::filesystem::path executable;  // Empty where the link fails,
  std::string link_errors;           // with these.
};

struct Stage {
  std::string name;  // One word, for scripts.
  std::string title;
  std::string tool;
  std::filesystem::path file;  // Empty for a link that failed.
  uint64_t size = 0;
  std::string explanation;
  std::vector<std::string> excerpt;
};

struct Pipeline {
  KeptBuild build;
  std::vector<Stage> stages;

  explicit Pipeline(KeptBuild kept);

  // Of the first stage of that name; empty where there is none.
  std::filesystem::path file_of(std::string_view stage) const;
};

}  // namespace drywarp::inspect
