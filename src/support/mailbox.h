// Lines of text that every process below the command can send to it.
#pragma once

#include "support/file.h"

#include <string>
#include <string_view>
#include <vector>

namespace drywarp {

// `name` is that of an environment variable, through which processes started after the construction find the mailbox.
class Mailbox {
 public:
  explicit Mailbox(const char* name);

  // In the order of sending. A line that its sender could not finish is left out.
  std::vector<std::string> lines() const;

  // False where no command listens. Lines of several threads and processes do not mix.
  static bool send(const char* name, std::string_view line);

 private:
  FileDescriptor file_;
};

}  // namespace drywarp
