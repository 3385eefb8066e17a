// The hooks that the dynamic loader calls through LD_AUDIT: as it looks for a library, and once it has mapped one.
// They run before the object's constructors, for the executable, linked libraries and dlopen alike. The loader calls
// them under its own lock, in a namespace of their own whose C library is already initialised.
#include "call_log.h"
#include "children.h"
#include "imports.h"
#include "missing_functions.h"
#include "takeover.h"
#include "thread_storage.h"

#include "support/error.h"
#include "support/paths.h"
#include "support/report.h"

#include <dlfcn.h>
#include <unistd.h>
#include <algorithm>

namespace drywarp::loader {
namespace {

std::string beside_auditor(std::string_view name) {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&beside_auditor), &self);
  return std::filesystem::path(self.dli_fname).replace_filename(name);
}

[[noreturn]] void refuse_to_run(std::string_view object, std::string_view reason) {
  report_failure("cannot run '" + std::string(object.empty() ? program_name() : object) + "': " + std::string(reason));
  _exit(failure_status);
}

// The file that the loader would take from the folders in which this object seeks its libraries, or else the name.
std::string as_sought_by(const link_map& seeker, const char* name) {
  auto* const handle = const_cast<link_map*>(&seeker);
  Dl_serinfo sizes{};
  if (dlinfo(handle, RTLD_DI_SERINFOSIZE, &sizes) != 0) return name;
  std::vector<Dl_serinfo> list(sizes.dls_size / sizeof sizes + 1, sizes);
  if (dlinfo(handle, RTLD_DI_SERINFO, list.data()) != 0) return name;
  for (const Dl_serpath& folder : std::span(+list[0].dls_serpath, sizes.dls_cnt)) {
    const std::filesystem::path path = std::filesystem::absolute(std::filesystem::path(folder.dls_name) / name);
    if (access(path.c_str(), R_OK) == 0) return path;
  }
  return name;
}

bool is_needed_by(const link_map& seeker, std::string_view library) {
  const std::unique_ptr<MappedObject> object = MappedObject::open(seeker);
  return !object || std::ranges::count(object->elf().needed_libraries(), library) != 0;
}

class Auditor {
 public:
  // Never destroyed: a destructor of the program may still call dlopen.
  static Auditor& get() {
    static auto* const auditor = new Auditor;
    return *auditor;
  }

  // The name to look for instead, or null to have the search fail.
  const char* substitute(const char* name, const link_map& seeker) {
    const std::string_view asked = name;
    if (is_replaced(asked)) return runtime_path_.c_str();
    if (asked.starts_with(library_prefix)) return keep(beside_auditor(asked));
    // A replacement that wraps the real library asks for that by its mark, or by a path.
    if (asked.starts_with(real_library_mark)) {
      const auto real = wrapped_.find(seeker.l_name);
      return real != wrapped_.end() ? real->second.c_str() : name + real_library_mark.size();
    }
    if (asked.starts_with('/') && is_own(seeker)) return name;
    if (const std::optional<std::string> path = find_replacement(asked, prefix_)) {
      if (find_nvidia_library(asked)->role != NvidiaLibrary::Role::compiler) return keep(*path);
      const bool is_path = asked.find('/') != asked.npos;
      if (is_path && access(name, R_OK) != 0) return name;
      wrapped_[*path] = is_path ? std::filesystem::absolute(asked).native() : as_sought_by(seeker, name);
      return keep(*path);
    }
    if (has_stand_in(asked, prefix_)) {
      // A program that tries one version after another must go on to one that works.
      if (is_other_version(asked, prefix_) && !is_needed_by(seeker, asked)) return nullptr;
      return keep(beside_auditor(stand_in_name));
    }
    if (!is_unsupported_runtime(asked, prefix_)) return name;
    const std::string reason = std::string(asked) + ", and drywarp has only versions 12 and 13 of the CUDA runtime";
    if (is_starting_) refuse_to_run("", "it needs " + reason);
    // Many programs merely probe for it, and can do without.
    report_warning("dlopen fails for " + reason);
    return nullptr;
  }

  void add(const link_map& map) {
    std::unique_ptr<MappedObject> object = MappedObject::open(map);
    if (!object) return;
    const std::string_view path = map.l_name;
    if (is_starting_ && !object->is_executable())
      require_thread_storage(thread_storage_ += object->thread_storage_size());
    if (is_starting_ && path.ends_with("/libc.so.6")) watch_children(*object);
    imports_.add(*object);
    if (is_own(map)) {
      if (has_own_functions(map)) call_log_.add(*object);
      if (path.ends_with(log_library_name)) hide_idle_wrappers(call_log_);
      if (path.ends_with(stand_in_name) || path.ends_with("_nvidia-ml.1.so")) make_open_ended(*object);
      if (path == runtime_path_ && !runtime_) runtime_ = std::move(object);
    } else if (is_starting_) {
      // The executable comes before our library, where its jumps must lead.
      first_objects_.push_back(std::move(object));
    } else {
      lead_to_runtime(*object);
    }
  }

  // Whether the log must hear of each dlsym in it, which would pass the wrappers by.
  bool is_logged(const link_map& map) const { return call_log_.is_on() && is_own(map) && has_own_functions(map); }
  const CallLog& call_log() const { return call_log_; }

  void remove(const link_map& map) { imports_.remove(map); }

  void all_are_mapped() {
    is_starting_ = false;
    for (const auto& object : std::exchange(first_objects_, {})) lead_to_runtime(*object);
  }

 private:
  bool is_own(const link_map& map) const {
    return map.l_name == runtime_path_ || std::string_view(map.l_name).starts_with(prefix_);
  }

  // CUDA 12's runtime only jumps to libdrywarp.so.
  static bool has_own_functions(const link_map& map) {
    return !std::string_view(map.l_name).ends_with("_cudart.12.so");
  }

  const char* keep(const std::string& path) { return paths_.insert(path).first->c_str(); }

  // A library whose copy of the runtime cannot be taken over may never be called. If it is, it asks the driver for its
  // private tables, and that is refused with the library's name.
  void lead_to_runtime(const MappedObject& object) const try {
    std::optional<StaticCudart> cudart;
    try {
      if (object.is_executable()) refuse_static_libraries(object.elf());
      cudart = find_static_cudart(object.elf());
    } catch (const Error&) {
      if (object.is_executable()) throw;
    }
    if (!cudart) return;
    if (!runtime_) throw Error(std::string(library_name) + " is missing from LD_PRELOAD");
    take_over(object, *cudart, *runtime_, call_log_);
  } catch (const std::exception& error) {
    refuse_to_run(object.map().l_name, message_of(error));
  }

  const std::string runtime_path_ = beside_auditor(library_name);
  const std::string prefix_ = beside_auditor(library_prefix);  // of the paths of drywarp's other libraries
  std::set<std::string> paths_;                                // that the loader has been given
  std::map<std::string, std::string> wrapped_;                 // by a wrapper's path, the real library's
  std::unique_ptr<MappedObject> runtime_;
  Imports imports_{prefix_};
  CallLog call_log_;
  bool is_starting_ = true;
  std::vector<std::unique_ptr<MappedObject>> first_objects_;
  size_t thread_storage_ = 0;  // of those
};

const link_map& object_of(const uintptr_t* cookie) { return *reinterpret_cast<const link_map*>(*cookie); }

}  // namespace
}  // namespace drywarp::loader

using namespace drywarp;
using namespace drywarp::loader;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): those of <link.h> are reserved.

[[gnu::visibility("default")]] unsigned la_version(unsigned version) {
  return std::min<unsigned>(version, LAV_CURRENT);
}

[[gnu::visibility("default")]] char* la_objsearch(const char* name, uintptr_t* cookie, unsigned stage) try {
  return const_cast<char*>(stage == LA_SER_ORIG ? Auditor::get().substitute(name, object_of(cookie)) : name);
} catch (const std::exception& error) {
  refuse_to_run(name, message_of(error));
}

[[gnu::visibility("default")]] unsigned la_objopen(link_map* object, Lmid_t space, uintptr_t* /*cookie*/) try {
  // What another namespace holds cannot be led to this one's virtual GPU.
  if (space != LM_ID_BASE) return 0;
  Auditor::get().add(*object);
  return Auditor::get().is_logged(*object) ? LA_FLG_BINDTO : 0;
} catch (const std::exception& error) {
  refuse_to_run(object->l_name, message_of(error));
}

[[gnu::visibility("default")]] uintptr_t la_symbind64(Elf64_Sym* symbol, unsigned /*index*/, uintptr_t* /*from*/,
                                                      uintptr_t* /*to*/, unsigned* /*flags*/, const char* name) {
  return Auditor::get().call_log().entry_for(name, symbol->st_value);
}

[[gnu::visibility("default")]] unsigned la_objclose(uintptr_t* cookie) {
  Auditor::get().remove(object_of(cookie));
  return 0;
}

[[gnu::visibility("default")]] void la_activity(uintptr_t* /*cookie*/, unsigned state) {
  if (state == LA_ACT_CONSISTENT) Auditor::get().all_are_mapped();
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
