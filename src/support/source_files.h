// The lines of the user's sources, for reports.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace drywarp {

class SourceFiles {
 public:
  // Printable, and without their ends or a byte-order mark. None where the file cannot be read.
  const std::vector<std::string>& lines_of(const std::string& file);

 private:
  std::map<std::string, std::vector<std::string>> files_;
};

// Relative to the working folder, where the file lies below it.
std::string short_path(const std::string& file);

// Whether a file belongs to the compiler, the toolkit or the system, and so is not where a user would look first.
bool is_system_source(const std::string& file);

}  // namespace drywarp
