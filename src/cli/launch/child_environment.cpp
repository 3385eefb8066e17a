#include "launch/child_environment.h"

#include "loader_rules/libraries.h"
#include "loader_rules/thread_storage.h"
#include "support/cache.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/paths.h"

#include <unistd.h>

#include <array>
#include <cstdlib>

namespace drywarp::cli {
namespace {

namespace fs = std::filesystem;

struct FrameworkCache {
  const char* variable;
  const char* folder;
};

// These keep cubins, which run only while drywarp's cache has their PTX. So the two are kept, and deleted, together.
constexpr auto framework_caches = std::to_array<FrameworkCache>({
    {"CUPY_CACHE_DIR", "cupy"},
    {"CUTE_DSL_CACHE_DIR", "cute"},
    {"NUMBA_CACHE_DIR", "numba"},
    {"PYCUDA_CACHE_DIR", "pycuda"},
    {"PYTORCH_KERNEL_CACHE_PATH", "jiterator"},
    {"TORCHINDUCTOR_CACHE_DIR", "inductor"},
    {"TRITON_CACHE_DIR", "triton"},
});

}  // namespace

ChildEnvironment::ChildEnvironment(bool is_observed) {
  if (std::getenv("PATH") == nullptr) setenv("PATH", default_path, 1);
  pass_down("PATH", ListEnd::front, own_folder().parent_path() / "libexec/drywarp");
  // pip puts no nvcc on PATH.
  if (const auto nvcc = find_cuda_tool("nvcc"); nvcc && !find_on_path("nvcc"))
    setenv("PATH", (std::string(environment_value("PATH")) + ':' + nvcc->parent_path().native()).c_str(), 1);
  pass_down("TRITON_LIBCUDA_PATH", library_folder() / "driver");

  // A cubin's PTX goes from ptxas to the program through the cache, so there has to be one.
  constexpr const char* frameworks = "frameworks";
  try {
    pass_down("DRYWARP_CACHE_DIR", Cache(frameworks).make_folder() ? cache_root() : cache_.emplace().path());
  } catch (const Error&) {
    return;
  }
  for (const auto& [variable, folder] : framework_caches) {
    const fs::path all = cache_root() / frameworks;
    const std::string_view chosen = environment_value(variable);
    if (!chosen.empty() && !chosen.starts_with(all.native())) continue;
    const fs::path own = all / (is_observed ? "observed" : "plain") / folder;
    std::error_code ignored;
    fs::create_directories(own, ignored);  // PyCUDA would not
    pass_down(variable, own);
  }
}

// The auditor supplies the folder, whose name may hold spaces; LD_PRELOAD would be split at them. Ours go last, so that
// what the user preloads (a sanitizer, an allocator) keeps its place.
void preload(const std::string& library) { pass_down("LD_PRELOAD", ListEnd::back, library); }

void log_calls() {
  preload(std::string(loader::log_library_name));
  pass_down(loader::logging_command_variable, std::to_string(getpid()));
}

void load_virtual_gpu_into_children() {
  const fs::path folder = library_folder();
  const fs::path auditor = folder / "libdrywarp_loader.so";
  for (const fs::path& path : {auditor, folder / loader::library_name}) {
    if (access(path.c_str(), R_OK) != 0) throw_system_error("find drywarp's own library", path);
  }
  // The loader passes over a longer one in silence.
  constexpr size_t longest_auditor = 254;
  if (auditor.native().find(':') != std::string::npos || auditor.native().size() > longest_auditor) {
    throw Error("the system cannot load libraries from '" + folder.native() +
                "'\n  help: move it to a path with no ':', and of at most 230 bytes");
  }
  // Below another installation's command, that one's stays.
  if (environment_value("LD_AUDIT").find(auditor.filename().native()) == std::string::npos)
    pass_down("LD_AUDIT", ListEnd::back, auditor);
  preload(std::string(loader::library_name));
  // In these two the last item wins, which is then the user's. AddressSanitizer refuses any preloaded library, although
  // ours replaces nothing that it watches.
  pass_down("ASAN_OPTIONS", ListEnd::front, "verify_asan_link_order=0");
  pass_down("GLIBC_TUNABLES", ListEnd::front, loader::thread_storage_tunable(loader::usual_thread_storage));
}

}  // namespace drywarp::cli
