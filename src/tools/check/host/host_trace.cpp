#include "check/host/host_trace.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "support/paths.h"
#include "support/source_files.h"

namespace drywarp::check {
namespace {

const link_map* object_at(const void* address, Dl_info& info) {
  link_map* object = nullptr;
  return dladdr1(address, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) != 0 ? object : nullptr;
}

bool is_drywarp(const link_map* object) {
  Dl_info info;
  static const link_map* const own = object_at(reinterpret_cast<const void*>(&object_at), info);
  static const std::string replacements = std::filesystem::path(own->l_name).replace_filename("libdrywarp_");
  return object == own || (object != nullptr && std::string_view(object->l_name).starts_with(replacements));
}

bool is_interpreter(const link_map* object) {
  Dl_info info;
  static const link_map* const interpreter = object_at(dlsym(RTLD_DEFAULT, "Py_IsInitialized"), info);
  return object == interpreter;
}

// It only passes on what Python calls.
bool is_binding(const link_map* object) {
  return std::ranges::any_of(std::array{"/cuda/bindings/", "/libffi", "/_ctypes."},
                             [&](const char* mark) { return std::strstr(object->l_name, mark) != nullptr; });
}

}  // namespace

HostTrace HostTrace::capture() {
  HostTrace trace;
  trace.python_ = PythonStack::capture();
  trace.thread_ = std::this_thread::get_id();
  trace.size_ = size_t(backtrace(trace.addresses_.data(), int(trace.addresses_.size())));
  return trace;
}

HostTrace HostTrace::capture_from(const void* instruction) {
  const HostTrace whole = capture();
  HostTrace trace;
  trace.python_ = whole.python_;
  trace.addresses_[trace.size_++] = const_cast<char*>(static_cast<const char*>(instruction)) + 1;  // as if it returned
  bool has_passed = false;
  for (void* address : whole.addresses()) {
    if (has_passed) trace.addresses_[trace.size_++] = address;
    has_passed = has_passed || address == instruction;
  }
  return trace;
}

std::string HostTrace::entry_point() const {
  std::string name;
  for (const void* address : addresses()) {
    Dl_info info;
    if (!is_drywarp(object_at(address, info))) break;
    if (info.dli_sname != nullptr) name = info.dli_sname;
  }
  for (const std::string_view suffix : {"_cuda12", "_ptsz", "_ptds", "_v2", "_v3", "_v4"}) {
    if (name.ends_with(suffix)) name.resize(name.size() - suffix.size());
  }
  return name;
}

bool HostTrace::is_of_python_package() const {
  const Place caller = place({});
  if (caller.frames.empty()) return !caller.lines.empty() && is_in_python_package(caller.lines[0].file);
  // Conda keeps PyTorch's libraries beside all others, and Triton builds its own in a cache.
  const std::string& object = caller.frames[0].object;
  return is_in_python_package(object) || object.ends_with("/libc10_cuda.so") ||
         object.find("/cuda_utils.cpython-") != object.npos;
}

Place HostTrace::place(std::string role) const {
  Place place{.role = std::move(role), .lines = python_.lines(), .is_on_host = true};
  for (const void* address : addresses()) {
    Dl_info info;
    const link_map* object = object_at(address, info);
    if (object == nullptr || is_drywarp(object)) continue;
    if (!place.lines.empty() && is_interpreter(object)) break;
    if (!place.lines.empty() && is_binding(object)) continue;
    std::error_code error;
    const std::string path =
        *object->l_name == '\0' ? program_path().native() : std::filesystem::absolute(object->l_name, error).native();
    place.frames.push_back({path, reinterpret_cast<uintptr_t>(address) - object->l_addr - 1});
  }
  return place;
}

uint64_t HostTrace::hash() const {
  const std::string_view bytes(reinterpret_cast<const char*>(addresses_.data()), addresses().size_bytes());
  return std::hash<std::string_view>{}(bytes) ^ python_.hash();
}

}  // namespace drywarp::check
