// Where in the program's host code a call of CUDA was made.
#pragma once

#include <thread>

#include "check/host/python_stack.h"

namespace drywarp::check {

// Return addresses only: they become names when a finding needs them.
class HostTrace {
 public:
  // The calling thread's stack. On drywarp's own threads it has no frame of the program.
  static HostTrace capture();
  // Within a signal's handler: the stack from the instruction that was interrupted.
  static HostTrace capture_from(const void* instruction);

  // The function of CUDA that the program called, such as "cudaMalloc"; empty if that is not known.
  std::string entry_point() const;
  // Whether one of Python's installed packages made the call for its own ends. Those keep memory in pools, try calls
  // that may fail, and raise an exception where a failure matters.
  bool is_of_python_package() const;
  Place place(std::string role) const;
  uint64_t hash() const;
  // None for a trace that was not captured.
  std::thread::id thread() const { return thread_; }

 private:
  std::span<void* const> addresses() const { return std::span(addresses_).first(size_); }

  std::array<void*, 28> addresses_{};
  size_t size_ = 0;
  PythonStack python_;
  std::thread::id thread_;
};

}  // namespace drywarp::check
