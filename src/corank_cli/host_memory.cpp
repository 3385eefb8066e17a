#include "host_memory.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>

namespace corank::cli {
namespace {

bool is_gpu_virtual() {
  void* const library = dlopen("libdrywarp.so", RTLD_LAZY | RTLD_NOLOAD);
  if (library != nullptr) dlclose(library);
  return library != nullptr;
}

std::size_t available_bytes() {
  std::ifstream table("/proc/meminfo");
  std::size_t kibibytes = 0;
  for (std::string word; table >> word;) {
    if (word == "MemAvailable:" && table >> kibibytes) return kibibytes << 10;
  }
  return SIZE_MAX;
}

// The tightest limit of this process's control groups and their ancestors, as in a container.
std::size_t control_group_limit() {
  std::size_t tightest = SIZE_MAX;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string id, controllers, name;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, name);) {
    if (!controllers.empty() && controllers != "memory") continue;
    const char* const file = controllers.empty() ? "memory.max" : "memory.limit_in_bytes";
    std::filesystem::path folder = "/sys/fs/cgroup/" + controllers;
    for (const std::filesystem::path& part : std::filesystem::path(name)) {
      folder /= part.relative_path();
      if (std::size_t limit = 0; std::ifstream(folder / file) >> limit) tightest = std::min(tightest, limit);
    }
  }
  return tightest;
}

}  // namespace

// The other half is for the files' pages and the virtual GPU itself.
std::size_t most_device_bytes(std::size_t devices) {
  return is_gpu_virtual() ? std::min(available_bytes(), control_group_limit()) / 2 / devices : SIZE_MAX;
}

}  // namespace corank::cli
