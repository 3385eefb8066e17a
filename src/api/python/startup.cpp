// Imports drywarp_glue into every CPython below the command, whatever its version, its flags and its packages.
#include <fmt/format.h>

#include "support/paths.h"

// Null in a program that is not Python. NOLINTBEGIN(readability-identifier-naming)
extern "C" {
struct PyObject;
[[gnu::weak]] int PySys_AddAuditHook(int (*hook)(const char* event, PyObject* arguments, void* data), void* data);
[[gnu::weak]] PyObject* PyTuple_GetItem(PyObject* tuple, ssize_t index);
[[gnu::weak]] int PyUnicode_CompareWithASCIIString(PyObject* text, const char* other);
[[gnu::weak]] int PyRun_SimpleStringFlags(const char* source, void* flags);
}
// NOLINTEND(readability-identifier-naming)

namespace drywarp::api {
namespace {

// The interpreter is whole when it imports `site`. With -S it goes straight to the program.
bool precedes_users_code(std::string_view event, PyObject* arguments) {
  return event.starts_with("cpython.run_") ||
         (event == "import" && PyUnicode_CompareWithASCIIString(PyTuple_GetItem(arguments, 0), "site") == 0);
}

int import_glue_once(const char* event, PyObject* arguments, void* /*data*/) {
  static bool is_imported = false;
  if (is_imported || !precedes_users_code(event, arguments)) return 0;
  is_imported = true;
  std::string folder;
  for (const unsigned char byte : (own_folder() / "python").string()) folder += fmt::format("{:02x}", byte);
  constexpr auto source = R"(exec("""
import os, sys
sys.path.insert(0, os.fsdecode(bytes.fromhex("{}")))
try:
    import drywarp_glue
    drywarp_glue.install()
finally:
    del sys.path[0]
""", {{}}))";
  PyRun_SimpleStringFlags(fmt::format(source, folder).c_str(), nullptr);
  return 0;
}

[[gnu::constructor]] void watch_interpreter() {
  if (PySys_AddAuditHook != nullptr) PySys_AddAuditHook(import_glue_once, nullptr);
}

}  // namespace
}  // namespace drywarp::api
