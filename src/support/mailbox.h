// What the processes below the command tell it, through files in memory that outlast their crashes. Each file is found
// through the environment variable `name`, by the processes that start after the command has made it.
#pragma once

#include "support/file.h"

#include <atomic>
#include <string>
#include <string_view>
#include <vector>

namespace drywarp {

// Messages are any text without a zero byte.
class Mailbox {
 public:
  explicit Mailbox(const char* name);

  // In the order of sending. One that its sender could not finish is left out.
  std::vector<std::string> messages() const;

  // False where no command listens. Messages of several threads and processes do not mix.
  static bool send(const char* name, std::string_view message);

 private:
  FileDescriptor file_;
};

// A number that all processes add to.
class SharedCounter {
 public:
  explicit SharedCounter(const char* name);

  uint64_t value() const;

  // For a process below the command. The counter lives for ever, and is the process's own where no command listens.
  static std::atomic<uint64_t>& join(const char* name);

 private:
  FileDescriptor file_;
};

// Whether some process still uses the virtual GPU.
class CudaProcesses {
 public:
  CudaProcesses();

  bool is_any_left() const;

  // Counts this process, and what it forks, until it ends or becomes another program.
  static void join();

 private:
  FileDescriptor file_;
};

}  // namespace drywarp
