// Searches of the file system for programs and for this code's own file.
#include "support/paths.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace drywarp {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> executable(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0) return path;
  return std::nullopt;
}

// The shared library that this code is linked into, or null in an executable.
const char* own_library() {
  Dl_info ignored{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&executable), &ignored, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  return object != nullptr && *object->l_name != 0 ? object->l_name : nullptr;
}

// Copies, since a program may write a title over its arguments and change its working folder.
const char* name_at_start = "";
const char* path_given_to_loader = nullptr;

[[gnu::constructor]] void note_start(int count, char** arguments) {
  if (count > 0) name_at_start = strdup(arguments[0]);
  if (getauxval(AT_BASE) == 0) path_given_to_loader = realpath(reinterpret_cast<char*>(getauxval(AT_EXECFN)), nullptr);
}

}  // namespace

std::string_view program_name() { return name_at_start; }

fs::path program_path() {
  if (path_given_to_loader != nullptr) return path_given_to_loader;
  std::error_code ignored;
  const fs::path path = fs::read_symlink("/proc/self/exe", ignored);
  return path.native().starts_with("/memfd:") ? reinterpret_cast<const char*>(getauxval(AT_EXECFN)) : path;
}

fs::path own_file() {
  const char* library = own_library();
  return fs::weakly_canonical(library != nullptr ? library : "/proc/self/exe");
}

fs::path own_folder() { return own_file().parent_path(); }

fs::path library_folder() {
  if (own_library() != nullptr) return own_folder();
  const fs::path libraries = own_folder().parent_path() / "lib";
  std::error_code ignored;
  return fs::exists(libraries / "libdrywarp.so", ignored) ? libraries : libraries / "drywarp";
}

std::optional<fs::path> find_on_path(std::string_view name) {
  const char* variable = std::getenv("PATH");
  const std::string_view folders = variable != nullptr ? variable : "/usr/bin:/bin";
  for (size_t start = 0; start <= folders.size();) {
    const size_t end = std::min(folders.find(':', start), folders.size());
    if (auto found = executable(fs::path(end == start ? "." : folders.substr(start, end - start)) / name)) return found;
    start = end + 1;
  }
  return std::nullopt;
}

std::optional<fs::path> find_cuda_tool(std::string_view name) {
  if (const char* home = std::getenv("DRYWARP_CUDA_HOME"); home != nullptr && *home != 0) {
    return executable(fs::path(home) / "bin" / name);
  }
  if (auto found = executable((library_folder() / DRYWARP_CUDA_BIN / name).lexically_normal())) return found;
  if (auto found = find_on_path(name)) return found;
  return executable(fs::path("/usr/local/cuda/bin") / name);
}

std::optional<fs::path> find_llvm_tool(std::string_view name) {
  constexpr unsigned newest = 40, oldest = 19;
  for (unsigned version = newest; version >= oldest; --version) {
    if (auto found = find_on_path(fmt::format("{}-{}", name, version))) return found;
  }
  return find_on_path(name);
}

std::string file_identity(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return path.native() + " missing";
  return fmt::format("{} {} {}.{}", path.native(), status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

}  // namespace drywarp
