// Where in its Python code a thread is.
#pragma once

#include "check/finding.h"

namespace drywarp::check {

// It is read without the interpreter's lock, which another thread may hold while it waits for this one. Python's
// faulthandler can do that in every version: it prints the stack into a file.
class PythonStack {
 public:
  // Takes over the handler that faulthandler.register has given the signal, which prints to the descriptor.
  static void enable(int signal, int descriptor);

  // Empty outside Python.
  static PythonStack capture();

  // The innermost first, without drywarp's own.
  std::vector<Line> lines() const;
  uint64_t hash() const { return std::hash<const void*>{}(text_); }

 private:
  const std::string* text_ = nullptr;  // one for all equal stacks
};

}  // namespace drywarp::check
