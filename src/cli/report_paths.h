// The files to which a command is asked to write its reports.
#pragma once

#include "tool.h"

#include "support/error.h"
#include "support/report_file.h"

#include <algorithm>
#include <optional>

namespace drywarp::cli {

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
              if (is_taken && !chosen.native().starts_with("/dev/"))
                throw Error("two reports cannot both go to '" + text + "'");
              path = chosen;
            }};
  }

 private:
  std::vector<const Path*> paths_;
};

}  // namespace drywarp::cli
