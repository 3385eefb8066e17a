#include "support/host/single_step.h"

#include <csignal>

namespace drywarp::host {
namespace {

constexpr greg_t trap_flag = 0x100;
constexpr greg_t fault_was_write = 0x2;

[[gnu::tls_model("initial-exec")]] thread_local void (*after_this_step)() = nullptr;
struct sigaction programs_trap_action;

void on_trap(int number, siginfo_t* info, void* context) {
  if (after_this_step != nullptr) {
    static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_EFL] &= ~trap_flag;
    after_this_step();
    after_this_step = nullptr;
  } else if (programs_trap_action.sa_handler == SIG_DFL) {
    std::signal(number, SIG_DFL);
    std::raise(number);
  } else if ((programs_trap_action.sa_flags & SA_SIGINFO) != 0) {
    programs_trap_action.sa_sigaction(number, info, context);
  } else if (programs_trap_action.sa_handler != SIG_IGN) {
    programs_trap_action.sa_handler(number);
  }
}

}  // namespace

FaultingAccess faulting_access(const ucontext_t& context) {
  const greg_t* registers = context.uc_mcontext.gregs;
  return {reinterpret_cast<const void*>(registers[REG_RIP]), (registers[REG_ERR] & fault_was_write) != 0};
}

void step_once(ucontext_t& context, void (*then)()) {
  struct sigaction action{}, previous{};
  action.sa_sigaction = on_trap;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGTRAP, &action, &previous);
  if (previous.sa_sigaction != on_trap) programs_trap_action = previous;
  after_this_step = then;
  sigdelset(&context.uc_sigmask, SIGTRAP);
  context.uc_mcontext.gregs[REG_EFL] |= trap_flag;
}

}  // namespace drywarp::host
