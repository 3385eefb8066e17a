// Lets a process that is still running ask the command for the report on its latest findings.
#pragma once

#include <functional>
#include <string>
#include <thread>

#include "support/file.h"

namespace drywarp::check {

// Answers the user's own processes that start after its construction, on a thread of its own.
class InterimReports {
 public:
  explicit InterimReports(std::function<std::string(int process)> report);
  InterimReports(const InterimReports&) = delete;
  InterimReports& operator=(const InterimReports&) = delete;
  ~InterimReports();

  // For such a process. Empty where no command answers.
  static std::string ask();

 private:
  FileDescriptor listener_;
  std::jthread thread_;
};

}  // namespace drywarp::check
