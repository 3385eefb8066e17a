// Messages go straight to descriptor 2; marks go to a mailbox.
#include "support/report.h"

#include <unistd.h>

#include <string>

namespace drywarp {
namespace {

constexpr const char* marks_variable = "DRYWARP_FAILURE_MARK";

void report(std::string_view severity, std::string_view text) {
  std::string line = "drywarp: ";
  line.append(severity).append(": ").append(text);
  if (!line.ends_with('\n')) line += '\n';
  write_all(STDERR_FILENO, line);
}

}  // namespace

void report_error(std::string_view text) { report("error", text); }

void report_warning(std::string_view text) { report("warning", text); }

void mark_failure() { Mailbox::send(marks_variable, ""); }

void report_failure(std::string_view text) {
  report_error(text);
  mark_failure();
}

FailureMark::FailureMark() : marks_(marks_variable) {}

}  // namespace drywarp
