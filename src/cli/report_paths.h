// The files to which a command is asked to write its reports.
#pragma once

#include "tool.h"

#include "support/error.h"
#include "support/report.h"
#include "support/report_file.h"

#include <algorithm>
#include <optional>

namespace drywarp::cli {

// For a tool's report on a run. One that cannot be written fails the command, and does not keep the others back.
inline void deliver_report(const std::filesystem::path& path, std::string_view bytes) {
  try {
    write_report(path, bytes);
  } catch (const Error& error) {
    report_failure(error.what());
  }
}

class ReportPaths {
 public:
  using Path = std::optional<std::filesystem::path>;

  // An option that sets `path`. It refuses a file that cannot be written, or that another report goes to.
  Option option(const char* name, const char* help, Path& path) {
    paths_.push_back(&path);
    return {name, "FILE", help, [this, &path](const std::string& text) {
              require_writable(text);
              path.reset();
              const auto chosen = std::filesystem::absolute(text).lexically_normal();
              const bool is_taken = std::ranges::any_of(paths_, [&](const Path* other) { return *other == chosen; });
              if (is_taken && !is_stream(chosen)) throw Error("two reports cannot both go to '" + text + "'");
              path = chosen;
            }};
  }

 private:
  std::vector<const Path*> paths_;
};

}  // namespace drywarp::cli
