// Unlike the loader's hooks, stubs and dlsym are called from any thread at any time.
#include "missing_functions.h"

#include "support/host/jump.h"
#include "support/report.h"

#include <array>
#include <atomic>
#include <deque>
#include <mutex>
#include <set>
#include <unordered_map>

namespace drywarp::loader {
namespace {

struct MissingFunction {
  std::string name;
  const NvidiaLibrary* library;
  bool was_reported = false;
};

struct MissingFunctions {
  std::mutex mutex;
  std::deque<MissingFunction> by_stub;
  std::unordered_map<std::string_view, size_t> stubs;
  std::set<const NvidiaLibrary*> warned_of;
  std::set<std::string, std::less<>> real;  // what the open-ended libraries define
};

MissingFunctions& missing() {
  static auto* const state = new MissingFunctions;
  return *state;
}

// A handle of dlopen is the library's link_map. These are the stand-in's and NVML's, which are never unloaded.
std::array<std::atomic<const void*>, 2> open_ended;
void* (*next_dlsym)(void*, const char*) = nullptr;
const CallLog* call_log = nullptr;

[[gnu::noinline]] uintptr_t find_stub(std::string_view name) {
  const NvidiaLibrary* library = library_of_function(name);
  if (const std::scoped_lock lock(missing().mutex); library == nullptr || missing().real.contains(name)) return 0;
  return stub_for(name, *library);
}

// RTLD_NEXT and RTLD_DEFAULT depend on who calls, so this must end in a jump: the build optimizes this file.
void* own_dlsym(void* handle, const char* name) {
  const bool is_open_ended = handle != nullptr && (handle == open_ended[0] || handle == open_ended[1]);
  if (const uintptr_t stub = is_open_ended ? find_stub(name) : 0) return reinterpret_cast<void*>(stub);
  return next_dlsym(handle,
                    call_log != nullptr && call_log->lacks(name) ? "a function of a library that is not loaded" : name);
}

bool gives_text(std::string_view name) {
  return name.ends_with("ErrorString") || name.ends_with("ErrorName") || name.ends_with("StatusString") ||
         name.ends_with("StatusName") || name == "ncclGetLastError";
}

}  // namespace

extern "C" intptr_t drywarp_stub_called(uint32_t stub) {
  const std::scoped_lock lock(missing().mutex);
  auto& [name, library, was_reported] = missing().by_stub[stub];
  if (gives_text(name)) return reinterpret_cast<intptr_t>("not supported by drywarp");
  const std::string text = name + " (" + std::string(library->title) + ") is not supported yet; it returns " +
                           std::to_string(library->not_supported);
  if (library->role == NvidiaLibrary::Role::optional) {
    if (missing().warned_of.insert(library).second) report_warning(text + ", as the library's other functions will");
  } else if (library->role != NvidiaLibrary::Role::queried && !std::exchange(was_reported, true)) {
    report_failure(text);
  }
  return library->not_supported;
}

uintptr_t stub_for(std::string_view name, const NvidiaLibrary& library) {
  auto& [mutex, by_stub, stubs, warned_of, real] = missing();
  const std::scoped_lock lock(mutex);
  if (const auto known = stubs.find(name); known != stubs.end()) return host::stub_address(known->second);
  if (by_stub.size() < host::stub_count) {
    by_stub.push_back({by_stub.size() + 1 < host::stub_count ? std::string(name) : "a function", &library});
    stubs.emplace(by_stub.back().name, by_stub.size() - 1);
  }
  return host::stub_address(by_stub.size() - 1);
}

uintptr_t dlsym_with_stubs() { return reinterpret_cast<uintptr_t>(&own_dlsym); }

void make_open_ended(const MappedObject& library) {
  const std::scoped_lock lock(missing().mutex);
  for (const Elf64_Sym& symbol : library.symbols()) {
    if (symbol.st_shndx != SHN_UNDEF) missing().real.emplace(library.name_at(symbol.st_name));
  }
  open_ended[open_ended[0] == nullptr ? 0 : 1] = &library.map();
}

void hide_idle_wrappers(const CallLog& log) { call_log = &log; }

void offer_dlsym(uintptr_t address) {
  if (next_dlsym == nullptr) next_dlsym = reinterpret_cast<decltype(next_dlsym)>(address);
}

}  // namespace drywarp::loader
