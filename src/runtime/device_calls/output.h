// What kernels print. As on a card, it appears when the host next waits for the device, or else after a while.
#pragma once

#include <chrono>
#include <mutex>
#include <string>
#include <string_view>

#include "runtime/streams/job_thread.h"

namespace drywarp::runtime {

// All members may be called from any thread.
class DeviceOutput {
 public:
  // Where a card would overwrite the oldest output past `capacity` bytes, it is written out early instead, and
  // the result is true.
  bool print(std::string_view text, size_t capacity);
  void print_error(std::string_view text);
  void flush();

 private:
  void write_out();
  void flush_later();

  std::mutex mutex_;
  std::string output_;
  std::string errors_;
  bool flush_is_due_ = false;
  std::chrono::steady_clock::time_point oldest_;  // of the text that is waiting
  JobThread timer_;
};

}  // namespace drywarp::runtime
