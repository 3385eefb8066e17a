// One line on standard error that shows how far a stage of the work is.
#pragma once

#include <chrono>
#include <mutex>

namespace corank::cli {

class ProgressBar {
 public:
  ProgressBar(bool visible, const char* stage);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // From any thread.
  void show(double fraction);

 private:
  bool visible_;
  const char* stage_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::mutex mutex_;
  int percent_ = -1;
};

}  // namespace corank::cli
