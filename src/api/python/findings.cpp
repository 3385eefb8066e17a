// What `check` needs of Python, and gives to the plug-in for pytest. python/drywarp_glue/native.py declares the same.
#include "../cudart/call.h"

#include "check/checker.h"
#include "check/host/python_stack.h"

// NOLINTBEGIN(bugprone-reserved-identifier): libdrywarp.so exports only names like CUDA's.

DRYWARP_EXPORT void __cudaDrywarpTracePython(int signal, int descriptor) {
  drywarp::check::PythonStack::enable(signal, descriptor);
}

// The text lasts until the next call.
DRYWARP_EXPORT const char* __cudaDrywarpNewFindings() {
  static std::string text;
  text = drywarp::check::report_new_findings();
  return text.c_str();
}

// NOLINTEND(bugprone-reserved-identifier)
