// The lines of the user's sources, for reports.
#pragma once

#include <filesystem>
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

// Keeps a source that a program compiles as it runs in a file of the cache, so that reports can quote it. Gives the
// text with a #line that names that file; unchanged where `name` is a lasting file with this text, or there is no
// cache.
std::string keep_source(std::string_view text, const std::filesystem::path& name);

// Relative to the working folder, where the file lies below it.
std::string short_path(const std::string& file);

bool is_in_python_package(const std::string& file);

// Whether a file belongs to the compiler, the toolkit, the system or a package, and so is not where a user would look
// first.
bool is_system_source(const std::string& file);

}  // namespace drywarp
