#include "runtime/device_output.h"

#include <cstdio>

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

void DeviceOutput::print(std::string_view text, size_t capacity) {
  const std::scoped_lock lock(mutex_);
  output_ += text;
  if (output_.size() > capacity) write_out();
}

void DeviceOutput::print_error(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  errors_ += text;
}

void DeviceOutput::flush() {
  const std::scoped_lock lock(mutex_);
  write_out();
}

void DeviceOutput::write_out() {
  write_to(stdout, output_);
  write_to(stderr, errors_);
}

}  // namespace drywarp::runtime
