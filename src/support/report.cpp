// Messages go straight to descriptor 2; marks go to a mailbox.
#include "support/report.h"

#include "support/words.h"

#include <unistd.h>

#include <string>
#include <system_error>

namespace drywarp {
namespace {

constexpr const char* marks_variable = "DRYWARP_FAILURE_MARK";

void report(std::string_view severity, std::string_view text) {
  write_all(STDERR_FILENO, "drywarp: " + std::string(severity) + ": " + printable_lines(text));
}

}  // namespace

void report_error(std::string_view text) { report("error", text); }

void report_warning(std::string_view text) { report("warning", text); }

void mark_failure() { Mailbox::send(marks_variable, ""); }

void report_failure(std::string_view text) {
  report_error(text);
  mark_failure();
}

void report_out_of_host_memory() noexcept try {
  static std::atomic_flag was_reported;
  if (was_reported.test_and_set()) return;
  write_all(STDERR_FILENO, out_of_memory_message);
  mark_failure();
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the message is out, at least.
}

const char* message_of(const std::exception& error) {
  const auto* of_system = dynamic_cast<const std::system_error*>(&error);
  if (of_system != nullptr && of_system->code() == std::errc::resource_unavailable_try_again)
    return "cannot start a thread: the host has run out of memory, or the user may have no more threads";
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? out_of_host_memory : error.what();
}

FailureMark::FailureMark() : marks_(marks_variable) {}

}  // namespace drywarp
