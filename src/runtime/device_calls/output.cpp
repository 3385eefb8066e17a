#include "runtime/device_calls/output.h"

#include <cstdio>
#include <thread>
#include <utility>

namespace drywarp::runtime {
namespace {

// Through stdio, so that the text keeps its place among what the host has printed.
void write_to(std::FILE* file, std::string& text) {
  if (text.empty()) return;
  std::fwrite(text.data(), 1, text.size(), file);
  std::fflush(file);
  text.clear();
}

}  // namespace

bool DeviceOutput::print(std::string_view text, size_t capacity) {
  const std::scoped_lock lock(mutex_);
  flush_later();
  output_ += text;
  const bool overflows = output_.size() > capacity;
  if (overflows) write_out();
  return overflows;
}

void DeviceOutput::print_error(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  flush_later();
  errors_ += text;
}

void DeviceOutput::flush() {
  const std::scoped_lock lock(mutex_);
  write_out();
}

void DeviceOutput::flush_later() {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds delay(150);
  if (output_.empty() && errors_.empty()) oldest_ = Clock::now();
  if (std::exchange(flush_is_due_, true)) return;
  timer_.post([this, delay] {
    std::unique_lock lock(mutex_);
    for (Clock::time_point due; (due = oldest_ + delay) > Clock::now();) {
      lock.unlock();
      std::this_thread::sleep_until(due);
      lock.lock();
    }
    write_out();
    flush_is_due_ = false;
  });
}

void DeviceOutput::write_out() {
  write_to(stdout, output_);
  write_to(stderr, errors_);
}

}  // namespace drywarp::runtime
