// Messages on standard error, and the mark that makes the command end with the failure status.
#pragma once

#include "support/mailbox.h"

#include <string_view>

namespace drywarp {

// The exit status where drywarp could not do its job.
inline constexpr int failure_status = 125;

// Each message is a single write, so that those of several threads and processes do not mix.
void report_error(std::string_view text);
void report_warning(std::string_view text);

// Makes the command end with `failure_status`, whatever the program returns. Works from any process below the command.
void mark_failure();

// report_error and mark_failure, for what is drywarp's shortcoming and not the program's fault.
void report_failure(std::string_view text);

// The command's side of mark_failure: hears from every process started after its construction.
class FailureMark {
 public:
  FailureMark();
  bool is_set() const { return !marks_.lines().empty(); }

 private:
  Mailbox marks_;
};

}  // namespace drywarp
