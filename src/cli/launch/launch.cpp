// The command stays behind as the program's parent, since only it can hear of failures in every process below.
#include "launch/launch.h"

#include "launch/child_environment.h"

#include "support/file.h"
#include "support/out_of_memory.h"
#include "support/process.h"
#include "support/report.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <optional>

namespace drywarp::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void become_program(const fs::path& executable, const std::vector<std::string>& arguments) {
  execv(executable.c_str(), null_terminated(arguments).data());
  // The file itself was there a moment ago.
  const std::string reason = errno == ENOENT ? "its interpreter is missing" : std::strerror(errno);
  report_error("cannot run '" + arguments.front() + "': " + reason);
  _exit(failure_status);
}

void act_on(int number) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  raise(number);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  sigprocmask(SIG_BLOCK, &only, nullptr);
}

void relay(const siginfo_t& signal, pid_t child) {
  // What the terminal sends, and what the program sends to its own group, has reached the program already.
  const bool is_from_terminal = signal.si_code == SI_KERNEL && signal.si_signo != SIGHUP && signal.si_signo != SIGALRM;
  if (is_from_terminal || signal.si_pid == child || signal.si_pid == getpid()) return;
  if (signal.si_code == SI_QUEUE) {
    sigqueue(child, signal.si_signo, signal.si_value);
  } else {
    kill(child, signal.si_signo);
  }
}

// `signals` must be blocked and must include SIGCHLD.
int wait_and_relay(pid_t child, const sigset_t& signals) {
  int status = 0;
  // Under a tool, orphans end here too.
  for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) != child;) {
    siginfo_t signal{};
    if (ended > 0 || sigwaitinfo(&signals, &signal) < 0 || signal.si_signo == SIGCHLD) continue;
    relay(signal, child);
    if (signal.si_signo == SIGTSTP) act_on(SIGTSTP);
  }
  return status;
}

bool has_children() {
  pid_t ended = 0;
  while ((ended = waitpid(-1, nullptr, WNOHANG)) > 0) {
  }
  return ended == 0;
}

// Waits for what the program has left in the background, as long as some of it uses CUDA. The rest may be a server
// that never ends, and gets only a moment in which to start. Returns the signal that cut the wait short, or 0.
int wait_for_leftovers(const CudaProcesses& cuda_processes) {
  constexpr timespec tick{.tv_nsec = 20'000'000};
  constexpr int patience = 100;  // in ticks
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP}) sigaddset(&signals, number);
  for (int64_t ticks = 0, idle = 0; has_children(); ++ticks) {
    idle = cuda_processes.is_any_left() ? 0 : idle + 1;
    if (idle == patience) {
      report_warning("the program has left processes running; what they do from now on is not in the report");
      break;
    }
    if (ticks == patience) report_warning("waiting for CUDA programs in the background; Ctrl-C reports at once");
    const int number = sigtimedwait(&signals, nullptr, &tick);
    if (number == SIGTSTP) act_on(number);
    if (number > 0 && number != SIGTSTP) return number;
  }
  return 0;
}

// The count may include strangers' processes, so it is only a warning unless the program itself was killed.
void explain_kill(int status) {
  if (WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL : WEXITSTATUS(status) == 128 + SIGKILL) {
    report_failure("the system has killed the program: " + std::string(out_of_host_memory));
  } else {
    report_warning("the system has killed a process, perhaps one of the program's: " + std::string(out_of_host_memory));
  }
}

pid_t program_process = 0;

}  // namespace

int launched_process() { return program_process; }

int launch(const fs::path& executable, const std::vector<std::string>& arguments, const FailureMark& failure,
           const std::function<bool()>& report) {
  load_virtual_gpu_into_children();
  const OutOfMemoryKills kills;
  std::optional<CudaProcesses> cuda_processes;
  if (report) {
    cuda_processes.emplace();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
  }

  sigset_t signals;
  sigset_t inherited_mask;
  sigfillset(&signals);
  // These two stop a whole job that uses the terminal from the background.
  sigdelset(&signals, SIGTTIN);
  sigdelset(&signals, SIGTTOU);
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

  program_process = child;
  const int status = wait_and_relay(child, signals);
  const int impatience = cuda_processes && WIFEXITED(status) ? wait_for_leftovers(*cuda_processes) : 0;
  if (kills.have_happened()) explain_kill(status);
  const bool has_objections = report && report();
  if (impatience != 0) die_by_signal(impatience);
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
  act_on(number);
  _exit(128 + number);
}

}  // namespace drywarp::cli
