// The hooks that the dynamic loader calls through LD_AUDIT: as it looks for a library, and once it has mapped one.
// They run before the object's constructors, for the executable, linked libraries and dlopen alike. The loader calls
// them under its own lock, in a namespace of their own whose C library is already initialised.
#include "call_log.h"
#include "libraries.h"
#include "takeover.h"

#include "support/report.h"

#include <link.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <exception>
#include <map>
#include <span>
#include <vector>

namespace drywarp::loader {
namespace {

// What a replacement stands in for.
struct Original {
  std::string file;  // the path that the loader would have opened, or else the name that it was given
  bool is_replacement_mapped = false;
};

struct Process {
  std::string library_path;
  std::string cxx_runtime_path;                  // Need not exist.
  std::string replacement_prefix;                // Of their paths.
  std::map<std::string, Original> replacements;  // By their paths.
  std::optional<Takeover> takeover;              // From when our library is mapped.
  CallLog call_log;
  std::vector<const link_map*> first_objects;
  bool is_starting = true;
};

// Never destroyed: a destructor of the program may still call dlopen.
Process& process() {
  static auto* const state = new Process;
  return *state;
}

// Not own_folder(), which would bring fmt and the shared C++ library into the auditor's namespace.
std::string beside_auditor(std::string_view name) {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&beside_auditor), &self);
  return std::filesystem::path(self.dli_fname).replace_filename(name);
}

[[noreturn]] void refuse_to_run(std::string_view object, std::string_view reason) {
  report_failure("cannot run '" + std::string(object) + "': " + std::string(reason));
  _exit(failure_status);
}

bool is_own(const link_map& object) {
  const std::string_view path = object.l_name;
  return path == process().library_path || path.starts_with(process().replacement_prefix);
}

void take_over(const link_map& object) {
  if (is_own(object)) return;
  const bool is_executable = *object.l_name == 0;
  // A wrapped library has a stripped runtime of its own, which the calls that reach it never start.
  if (find_replacement(object.l_name, process().replacement_prefix)) return;
  try {
    const char* const path = is_executable ? "/proc/self/exe" : object.l_name;
    refuse_static_libraries(path);
    const auto cudart = find_static_cudart(path, object.l_addr);
    if (!cudart) return;
    if (!process().takeover) throw std::runtime_error(std::string(library_name) + " is missing from LD_PRELOAD");
    process().takeover->redirect(*cudart);
  } catch (const std::exception& error) {
    refuse_to_run(is_executable ? program_invocation_name : object.l_name, error.what());
  }
}

void offer_to_log(const link_map& object) try {
  if (is_own(object)) process().call_log.add(object.l_name, object.l_addr);
} catch (const std::exception& error) {
  refuse_to_run(program_invocation_name, error.what());
}

// The first file of that name in the seeker's run paths, LD_LIBRARY_PATH and the system's folders.
std::string file_sought(const char* name, const link_map& seeker) {
  void* const handle = const_cast<link_map*>(&seeker);
  Dl_serinfo sizes{};
  if (std::strchr(name, '/') != nullptr || dlinfo(handle, RTLD_DI_SERINFOSIZE, &sizes) != 0) return name;
  std::vector<Dl_serinfo> list(sizes.dls_size / sizeof sizes + 1, sizes);
  if (dlinfo(handle, RTLD_DI_SERINFO, list.data()) != 0) return name;
  for (const Dl_serpath& folder : std::span(+list[0].dls_serpath, sizes.dls_cnt)) {
    std::string path = std::filesystem::absolute(folder.dls_name) / name;
    if (access(path.c_str(), R_OK) == 0) return path;
  }
  return name;
}

// A request that maps nothing, as with RTLD_NOLOAD, does not decide which library a wrapper gets.
const char* stand_in(const std::string& replacement, const char* name, const link_map& seeker) {
  auto& [path, original] = *process().replacements.try_emplace(replacement).first;
  if (!original.is_replacement_mapped || original.file.find('/') == std::string::npos)
    original.file = file_sought(name, seeker);
  return path.c_str();
}

// The name to look for instead, or null to have the search fail.
const char* substitute(const char* name, const link_map& seeker) {
  if (is_replaced(name)) return process().library_path.c_str();
  if (std::string_view(name).starts_with(library_prefix))
    return process().replacements.try_emplace(beside_auditor(name), Original{name}).first->first.c_str();
  if (std::string_view(name) == "libstdc++.so.6" && access(process().cxx_runtime_path.c_str(), R_OK) == 0) {
    return process().cxx_runtime_path.c_str();
  }
  // A replacement that wraps the real library asks for that by its mark, or by a path.
  if (std::string_view(name).starts_with(real_library_mark)) {
    const auto asked = process().replacements.find(seeker.l_name);
    return asked != process().replacements.end() ? asked->second.file.c_str() : name + real_library_mark.size();
  }
  if (*name == '/' && std::string_view(seeker.l_name).starts_with(process().replacement_prefix)) return name;
  if (const auto path = find_replacement(name, process().replacement_prefix)) return stand_in(*path, name, seeker);
  const auto reason = why_unavailable(name);
  if (!reason) return name;
  if (process().is_starting) refuse_to_run(program_invocation_name, "it needs " + *reason);
  // Many programs merely probe for these, and can do without.
  report_warning("dlopen fails for " + *reason);
  return nullptr;
}

}  // namespace
}  // namespace drywarp::loader

using drywarp::loader::process;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): those of <link.h> are reserved.

[[gnu::visibility("default")]] unsigned la_version(unsigned version) {
  process().library_path = drywarp::loader::beside_auditor(drywarp::loader::library_name);
  process().cxx_runtime_path = drywarp::loader::beside_auditor("libdrywarp_libstdc++.so.6");
  process().replacement_prefix = drywarp::loader::beside_auditor(drywarp::loader::library_prefix);
  return std::min<unsigned>(version, LAV_CURRENT);
}

[[gnu::visibility("default")]] char* la_objsearch(const char* name, uintptr_t* cookie, unsigned stage) {
  const auto& seeker = *reinterpret_cast<const link_map*>(*cookie);
  return const_cast<char*>(stage == LA_SER_ORIG ? drywarp::loader::substitute(name, seeker) : name);
}

[[gnu::visibility("default")]] unsigned la_objopen(link_map* object, Lmid_t /*space*/, uintptr_t* /*cookie*/) {
  drywarp::loader::offer_to_log(*object);
  if (const auto found = process().replacements.find(object->l_name); found != process().replacements.end())
    found->second.is_replacement_mapped = true;
  if (object->l_name == process().library_path) {
    if (!process().takeover) process().takeover.emplace(object->l_name, object->l_addr);
  } else if (process().is_starting) {
    // The executable comes before our library, where its jumps must lead.
    process().first_objects.push_back(object);
  } else {
    drywarp::loader::take_over(*object);
  }
  return 0;  // No calls about symbol bindings, which would slow the program.
}

[[gnu::visibility("default")]] void la_activity(uintptr_t* /*cookie*/, unsigned state) {
  if (state != LA_ACT_CONSISTENT || !process().is_starting) return;
  process().is_starting = false;
  for (const link_map* object : process().first_objects) drywarp::loader::take_over(*object);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
