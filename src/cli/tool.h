// A command that runs a program as `run` does, watches it, and then reports; or one that only reads it.
#pragma once

#include "report_files.h"

#include "support/settings.h"

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace drywarp::cli {

struct Option {
  std::string name;   // Without its dashes.
  std::string value;  // What the help calls the value; empty for an option that takes none.
  std::string help;
  std::function<void(const std::string&)> set;  // Called each time the option is given. Throws Error on a bad value.
};

struct CompileOptions;
struct RunRequest;

class Tool {
 public:
  virtual ~Tool() = default;

  // Besides those of `run`.
  virtual std::vector<Option> options() = 0;
  // Before the program is compiled: refuses what would fail later, and leaves its options in the environment.
  virtual void begin(const Settings& settings) = 0;
  // A tool that runs nothing is given the file instead. Its options may follow that too.
  virtual bool runs_program() const { return true; }
  virtual void read(const std::string& /*file*/, const CompileOptions& /*compile*/) {}
  // For a .cu argument, also one that came from the cache.
  virtual void compiled(const std::string& /*warnings*/) {}
  // After the program has ended, in whatever way. Returns whether that is to count as a failure of the program.
  virtual bool report() = 0;

  // Starts a program that is ready, and returns the command's exit status.
  using Start = std::function<int(const std::filesystem::path& executable, const std::vector<std::string>& arguments)>;
  // Does all that the request asks. A tool that starts the program itself, at a time of its own, gives a Start.
  using Run = std::function<int(RunRequest& request, const Start& start)>;
  virtual int conduct(RunRequest& request, const Run& run) { return run(request, nullptr); }
  // Otherwise `conduct` finds one.
  virtual bool needs_program() const { return true; }

  // Those that its options can ask for.
  const std::vector<const ReportFile*>& report_files() const { return report_files_; }

 protected:
  Option report_option(ReportFile& file, const char* help) {
    report_files_.push_back(&file);
    return {file.option(), "FILE", help, [&file](const std::string& path) { file.choose(path); }};
  }

 private:
  std::vector<const ReportFile*> report_files_;
};

}  // namespace drywarp::cli
