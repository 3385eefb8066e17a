// The command stays behind as the program's parent, since only it can hear of failures in every process below.
#include "launch.h"

#include "loader_rules/libraries.h"
#include "support/error.h"
#include "support/file.h"
#include "support/paths.h"
#include "support/process.h"
#include "support/report.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

namespace drywarp::cli {
namespace {

namespace fs = std::filesystem;

// Ours goes last, so that what the user preloads (a sanitizer, an allocator) keeps its place. A list that already
// mentions `name` is left alone.
void append_to_list(const char* variable, std::string_view name, const std::string& item) {
  const char* value = std::getenv(variable);
  const std::string list = value != nullptr ? value : "";
  if (list.find(name) != std::string::npos) return;
  setenv(variable, (list.empty() ? item : list + ":" + item).c_str(), 1);
}

void load_virtual_gpu_into_children() {
  const fs::path folder = library_folder();
  const fs::path auditor = folder / "libdrywarp_loader.so";
  const fs::path library = folder / "libdrywarp.so";
  for (const fs::path& path : {auditor, library}) {
    if (access(path.c_str(), R_OK) != 0) throw_system_error("find drywarp's own library", path);
  }
  if (auditor.native().find(':') != std::string::npos) {
    throw Error("the system cannot load libraries from '" + folder.native() +
                "'\n  help: move it to a path with no ':'");
  }
  append_to_list("LD_AUDIT", auditor.filename().native(), auditor);
  preload(library.filename());
  // AddressSanitizer refuses any preloaded library, although ours replaces nothing that it watches.
  append_to_list("ASAN_OPTIONS", "verify_asan_link_order", "verify_asan_link_order=0");
  // With an auditor, the loader sizes static thread-local storage before it has seen the program's libraries. Those
  // that need some, as allocators do, must fit in its reserve.
  append_to_list("GLIBC_TUNABLES", "optional_static_tls", "glibc.rtld.optional_static_tls=8192");
}

[[noreturn]] void become_program(const fs::path& executable, const std::vector<std::string>& arguments) {
  execv(executable.c_str(), null_terminated(arguments).data());
  // The file itself was there a moment ago.
  const std::string reason = errno == ENOENT ? "its interpreter is missing" : std::strerror(errno);
  report_error("cannot run '" + arguments.front() + "': " + reason);
  _exit(failure_status);
}

// `signals` must be blocked and must include SIGCHLD.
int wait_and_relay(pid_t child, const sigset_t& signals) {
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t signal{};
    if (sigwaitinfo(&signals, &signal) < 0 || signal.si_signo == SIGCHLD) continue;
    // What the terminal sends, and what the program sends to its own group, has reached the program already.
    const bool is_from_terminal =
        signal.si_code == SI_KERNEL && signal.si_signo != SIGHUP && signal.si_signo != SIGALRM;
    if (!is_from_terminal && signal.si_pid != child) kill(child, signal.si_signo);
  }
  return status;
}

}  // namespace

// The auditor supplies the folder, whose name may hold spaces; LD_PRELOAD would be split at them.
void preload(const std::string& library) { append_to_list("LD_PRELOAD", library, library); }

void log_calls() {
  preload(std::string(loader::log_library_name));
  setenv(loader::logging_command_variable, std::to_string(getpid()).c_str(), 1);
}

int launch(const fs::path& executable, const std::vector<std::string>& arguments, const std::function<bool()>& report) {
  load_virtual_gpu_into_children();
  const FailureMark failure;

  sigset_t signals;
  sigset_t inherited_mask;
  sigemptyset(&signals);
  for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGABRT}) {
    sigaddset(&signals, number);
  }
  sigprocmask(SIG_BLOCK, &signals, &inherited_mask);
  // Were it ignored, the program's status would be lost.
  const auto inherited_child_action = signal(SIGCHLD, SIG_DFL);

  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw_system_error("start", arguments.front());
  if (child == 0) {
    // SIGKILL cannot be relayed, and must not leave the program running.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(failure_status);
    signal(SIGCHLD, inherited_child_action);
    sigprocmask(SIG_SETMASK, &inherited_mask, nullptr);
    become_program(executable, arguments);
  }

  const int status = wait_and_relay(child, signals);
  const bool has_objections = report();
  // Ctrl-C must also stop a loop in the user's shell.
  const bool was_interrupted = WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
  if (failure.is_set() && !was_interrupted) return failure_status;
  if (WIFSIGNALED(status)) die_by_signal(WTERMSIG(status));
  return WEXITSTATUS(status) == 0 && has_objections ? 1 : WEXITSTATUS(status);
}

void die_by_signal(int number) {
  // A core dump of the command would overwrite the program's.
  prctl(PR_SET_DUMPABLE, 0);
  signal(number, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  raise(number);
  _exit(128 + number);
}

}  // namespace drywarp::cli
