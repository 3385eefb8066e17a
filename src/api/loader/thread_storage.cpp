#include "thread_storage.h"

#include "support/environment.h"
#include "support/file.h"
#include "support/process.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <cstdlib>

namespace drywarp::loader {
namespace {

constexpr std::string_view tunable = "glibc.rtld.optional_static_tls=";

// The system names a process after its file, so /proc/self/exe is the last resort.
std::filesystem::path own_executable() {
  std::error_code ignored;
  std::filesystem::path self = "/proc/self/exe";
  for (const std::filesystem::path& path :
       {std::filesystem::path(reinterpret_cast<const char*>(getauxval(AT_EXECFN))), read_symlink(self, ignored)}) {
    if (equivalent(path, self, ignored)) return path;
  }
  return self;
}

}  // namespace

std::string thread_storage_tunable(size_t reserve) { return std::string(tunable) + std::to_string(reserve); }

void require_thread_storage(size_t size) {
  const std::string tunables(environment_value("GLIBC_TUNABLES"));
  const size_t last = tunables.rfind(tunable);
  if (last != tunables.npos && size <= std::strtoull(&tunables[last + tunable.size()], nullptr, 0)) return;

  const std::string words = read_file("/proc/self/cmdline");
  std::vector<std::string> arguments;
  for (size_t at = 0; at < words.size(); at += arguments.back().size() + 1) arguments.emplace_back(&words[at]);
  const std::string larger = thread_storage_tunable(size + usual_thread_storage);
  setenv("GLIBC_TUNABLES", (tunables.empty() ? larger : tunables + ':' + larger).c_str(), 1);
  const std::filesystem::path executable = own_executable();
  execv(executable.c_str(), null_terminated(arguments).data());
  throw_system_error("make room for thread-local storage in", executable);
}

}  // namespace drywarp::loader
