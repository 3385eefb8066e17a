#include "machine/memory/signals.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <mutex>

#include "support/file.h"

namespace drywarp::machine {
namespace {

[[gnu::tls_model("initial-exec")]] thread_local const KernelFaultScope* kernel_scope = nullptr;
// The program's handler may pass a fault on to the one that it replaced, which is this one again.
[[gnu::tls_model("initial-exec")]] thread_local const void* passing_on = nullptr;

std::atomic<const AddressSpace*> explained_memory = nullptr;
std::atomic<bool (*)(const siginfo_t&, ucontext_t&)> host_filter = nullptr;
std::mutex install_mutex;
struct sigaction programs_action;

void pass_on(int number, siginfo_t* info, void* context) {
  const struct sigaction action = programs_action;
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN || passing_on == context) {
    std::signal(number, SIG_DFL);  // the access faults again on return
    if (info == nullptr || info->si_code <= 0) std::raise(number);
    return;
  }
  // Blocked for the program's handler, as it expects; a return from here restores the mask.
  sigset_t blocked = action.sa_mask;
  if ((action.sa_flags & SA_NODEFER) == 0) sigaddset(&blocked, number);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  if ((action.sa_flags & SA_RESETHAND) != 0) programs_action = {};
  if ((action.sa_flags & SA_SIGINFO) == 0) return action.sa_handler(number);
  passing_on = context;
  action.sa_sigaction(number, info, context);
  passing_on = nullptr;
}

void on_memory_fault(int number, siginfo_t* info, void* context) {
  if (kernel_scope != nullptr && isa::FaultCatcher::is_active()) {
    const auto address = kernel_scope->kernel_address(info->si_addr);
    if (address) isa::raise({.kind = isa::FaultKind::illegal_address, .address = *address});
  }
  if (const auto filter = host_filter.load(); filter != nullptr && filter(*info, *static_cast<ucontext_t*>(context)))
    return;
  const AddressSpace* memory = explained_memory.load();
  if (memory != nullptr && passing_on != context && memory->device_of(reinterpret_cast<Address>(info->si_addr))) {
    write_all(STDERR_FILENO,
              "drywarp: error: host code used a device pointer; this crashes with a card too\n"
              "  help: copy the data with cudaMemcpy, or allocate it with cudaMallocManaged\n");
  }
  pass_on(number, info, context);
}

}  // namespace

MemoryFaultHandler::MemoryFaultHandler(const AddressSpace& memory) : memory_(memory) {
  explained_memory = &memory;
  reinstall();
}

MemoryFaultHandler::~MemoryFaultHandler() {
  const AddressSpace* own = &memory_;
  explained_memory.compare_exchange_strong(own, nullptr);
}

void MemoryFaultHandler::reinstall() {
  const std::scoped_lock lock(install_mutex);
  struct sigaction action{};
  sigaction(SIGSEGV, nullptr, &action);
  if (action.sa_sigaction == on_memory_fault) return;
  programs_action = action;
  action = {};
  action.sa_sigaction = on_memory_fault;
  action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;  // not blocked, since the handler leaves by a jump
  sigaction(SIGSEGV, &action, nullptr);
}

void MemoryFaultHandler::set_host_filter(bool (*filter)(const siginfo_t&, ucontext_t&)) { host_filter = filter; }

KernelFaultScope::KernelFaultScope(const AddressSpace& memory, const Cluster& cluster)
    : memory_(memory), cluster_(cluster) {
  kernel_scope = this;
}

KernelFaultScope::~KernelFaultScope() { kernel_scope = nullptr; }

std::optional<uint64_t> KernelFaultScope::kernel_address(const void* host) const {
  for (const auto& block : cluster_.blocks()) {
    const SharedWindow& shared = block->shared();
    if (shared.surrounds(host)) return uint32_t(static_cast<const std::byte*>(host) - shared.start());
  }
  return memory_.backed_by(host);
}

}  // namespace drywarp::machine
