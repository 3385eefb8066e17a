// What kernels print. As on a card, it appears when the host next waits for the device.
#pragma once

#include <mutex>
#include <string>
#include <string_view>

namespace drywarp::runtime {

// All members may be called from any thread.
class DeviceOutput {
 public:
  // Where a card would overwrite the oldest output past `capacity` bytes, it is written out early instead.
  void print(std::string_view text, size_t capacity);
  void print_error(std::string_view text);
  void flush();

 private:
  void write_out();

  std::mutex mutex_;
  std::string output_;
  std::string errors_;
};

}  // namespace drywarp::runtime
