// run_process on posix_spawn, which is safe in a process with many threads and a huge address space.
#include "support/process.h"

#include "support/environment.h"
#include "support/file.h"

#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace drywarp {
namespace {

std::vector<std::string> tool_environment(const std::vector<std::string>& additions) {
  std::vector<std::string> entries = additions;
  // An empty LD_AUDIT tells the loader's hooks to leave the environment as it is.
  if (environment_value("LD_AUDIT").find("libdrywarp") != std::string::npos) entries.emplace_back("LD_AUDIT=");
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('=') + 1);
    const bool loads_drywarp = (name == "LD_PRELOAD=" || name == "LD_AUDIT=") && text.find("libdrywarp") != text.npos;
    const bool replaced = std::ranges::any_of(additions, [&](const auto& added) { return added.starts_with(name); });
    if (!loads_drywarp && !replaced) entries.emplace_back(text);
  }
  return entries;
}

std::string contents(const FileDescriptor& file) {
  std::string bytes;
  lseek(file.get(), 0, SEEK_SET);
  read_all(file.get(), bytes);
  return bytes;
}

}  // namespace

ProcessResult run_process(const std::vector<std::string>& arguments, const ProcessOptions& options) {
  // Files, unlike pipes, never fill up, so nobody has to drain them while the tool runs.
  const FileDescriptor input = anonymous_file("input");
  const FileDescriptor output = anonymous_file("output");
  const FileDescriptor errors = anonymous_file("errors");
  if (!write_all(input.get(), options.input)) throw_system_error("write the input of", arguments.at(0));
  lseek(input.get(), 0, SEEK_SET);
  const std::vector<std::string> environment = tool_environment(options.environment);
  const std::vector<char*> argv = null_terminated(arguments);
  const std::vector<char*> envp = null_terminated(environment);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.get(), STDERR_FILENO);
  if (!options.folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, options.folder.c_str());
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), envp.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    errno = error;
    throw_system_error("run", arguments[0]);
  }

  // Where the host program ignores SIGCHLD, waiting fails once the tool has ended and the status is lost. It then
  // reads as 0, and the caller finds out from what the tool left.
  int status = 0;
  rusage usage{};
  while (wait4(child, &status, 0, &usage) < 0 && errno == EINTR) {
  }
  return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), contents(output), contents(errors),
          usage.ru_maxrss};
}

std::vector<char*> null_terminated(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace drywarp
