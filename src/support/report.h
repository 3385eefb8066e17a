// Messages on standard error, and the mark that makes the command end with the failure status.
#pragma once

#include "support/mailbox.h"

#include <string_view>

namespace drywarp {

// The exit status where drywarp could not do its job.
inline constexpr int failure_status = 125;

// A whole message, so that it can be written when no memory is left.
inline constexpr std::string_view out_of_memory_message =
    "drywarp: error: the host has run out of memory\n"
    "  help: a virtual card's memory is the host's; try a smaller input, or raise `ulimit -v` if that is set\n";
// The same without its first words.
inline constexpr const char* out_of_host_memory = out_of_memory_message.data() + sizeof "drywarp: error:";

// What an exception says, with words for those that mean a want of memory.
const char* message_of(const std::exception& error);

// Each message is made printable, and is a single write, so that those of several threads and processes do not mix.
void report_error(std::string_view text);
void report_warning(std::string_view text);

// Makes the command end with `failure_status`, whatever the program returns. Works from any process below the command.
void mark_failure();

// report_error and mark_failure, for what is drywarp's own error and not the program's fault.
void report_failure(std::string_view text);

// The same for `out_of_host_memory`, once in a process.
void report_out_of_host_memory() noexcept;

// The command's side of mark_failure: hears from every process started after its construction.
class FailureMark {
 public:
  FailureMark();
  bool is_set() const { return !marks_.messages().empty(); }

 private:
  Mailbox marks_;
};

}  // namespace drywarp
