#include "replacement/real_library.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>
#include <span>
#include <vector>

#include "../../loader/libraries.h"
#include "support/paths.h"

namespace drywarp::replacement {
namespace {

namespace fs = std::filesystem;

// "libdrywarp_nvrtc.13.so" stands for "libnvrtc.so.13".
std::string own_soname() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&own_soname), &self);
  const fs::path stem = fs::path(self.dli_fname).stem();
  return "lib" + stem.stem().native().substr(std::string_view("libdrywarp_").size()) + ".so" +
         stem.extension().native();
}

// Where any loaded object looks for its libraries, as one of them has asked for this one.
std::vector<fs::path> searched_folders() {
  std::vector<fs::path> folders;
  link_map* object = nullptr;
  dlinfo(dlopen(nullptr, RTLD_LAZY), RTLD_DI_LINKMAP, &object);
  for (; object != nullptr; object = object->l_next) {
    Dl_serinfo sizes{};
    if (dlinfo(object, RTLD_DI_SERINFOSIZE, &sizes) != 0) continue;
    std::vector<Dl_serinfo> list(sizes.dls_size / sizeof sizes + 1, sizes);
    if (dlinfo(object, RTLD_DI_SERINFO, list.data()) != 0) continue;
    for (const Dl_serpath& path : std::span(+list[0].dls_serpath, sizes.dls_cnt)) folders.emplace_back(path.dls_name);
  }
  return folders;
}

void* open_real_library() {
  const std::string soname = own_soname();
  if (void* library = dlopen((std::string(loader::real_library_mark) + soname).c_str(), RTLD_LAZY)) return library;
  std::vector<fs::path> folders = searched_folders();
  if (const auto nvcc = find_cuda_tool("nvcc")) {
    const fs::path toolkit = fs::weakly_canonical(*nvcc).parent_path().parent_path();
    folders.insert(folders.end(), {toolkit / "lib64", toolkit / "lib"});
  }
  for (const fs::path& folder : folders) {
    if (void* library = dlopen(fs::absolute(folder / soname).c_str(), RTLD_LAZY)) return library;
  }
  services().report_internal_error("cannot find NVIDIA's " + soname +
                                   ", which drywarp's wraps\n  help: add its folder to LD_LIBRARY_PATH");
  return nullptr;
}

}  // namespace

void* find_real_function(const char* name) {
  static void* const library = open_real_library();
  if (library == nullptr) return nullptr;
  void* const function = dlsym(library, name);
  if (function == nullptr) services().report_internal_error("NVIDIA's " + own_soname() + " has no " + name);
  return function;
}

}  // namespace drywarp::replacement
