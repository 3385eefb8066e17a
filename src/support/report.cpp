// Messages go straight to descriptor 2; marks go to an anonymous file that the command holds open.
#include "support/report.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

namespace drywarp {
namespace {

// Holds a path under /proc, not a descriptor: scripts and test runners close descriptors that they do not know.
constexpr const char* marks_variable = "DRYWARP_FAILURE_MARK";
constexpr const char* marks_name = "drywarp-failure-mark";

void report(std::string_view severity, std::string_view text) {
  std::string line = "drywarp: ";
  line.append(severity).append(": ").append(text);
  if (!line.ends_with('\n')) line += '\n';
  write_all(STDERR_FILENO, line);
}

}  // namespace

void report_error(std::string_view text) { report("error", text); }

void report_warning(std::string_view text) { report("warning", text); }

void mark_failure() {
  const char* path = std::getenv(marks_variable);
  if (path == nullptr) return;
  // A process can outlive the command, whose process number may then belong to a stranger.
  std::error_code error;
  if (!std::filesystem::read_symlink(path, error).native().starts_with(std::string("/memfd:") + marks_name)) return;
  const FileDescriptor marks(open(path, O_WRONLY | O_CLOEXEC));
  if (marks) write_all(marks.get(), "!");
}

void report_failure(std::string_view text) {
  report_error(text);
  mark_failure();
}

FailureMark::FailureMark() : marks_(anonymous_file(marks_name)) { setenv(marks_variable, marks_.path().c_str(), 1); }

bool FailureMark::is_set() const {
  struct stat status{};
  return fstat(marks_.get(), &status) == 0 && status.st_size > 0;
}

}  // namespace drywarp
