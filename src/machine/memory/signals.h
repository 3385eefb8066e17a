// Turns the processor's memory faults into a kernel's faults, or into a message for the host's programmer.
#pragma once

#include <csignal>

#include "machine/execution/cluster.h"
#include "machine/memory/address_space.h"

namespace drywarp::machine {

// While one lives, a host access through a pointer into `memory` is explained before it ends the process as on a card.
class MemoryFaultHandler {
 public:
  explicit MemoryFaultHandler(const AddressSpace& memory);
  MemoryFaultHandler(const MemoryFaultHandler&) = delete;
  MemoryFaultHandler& operator=(const MemoryFaultHandler&) = delete;
  ~MemoryFaultHandler();

  // Goes back in front of any handler that the program has installed since, which still gets every other fault.
  static void reinstall();
  // Lets `filter` see the host's faults first. Where it returns true, the access is tried again.
  static void set_host_filter(bool (*filter)(const siginfo_t& info, ucontext_t& context));

 private:
  const AddressSpace& memory_;
};

// While one lives, this thread's faults on the cluster's memory go to its isa::FaultCatcher.
class KernelFaultScope {
 public:
  KernelFaultScope(const AddressSpace& memory, const Cluster& cluster);
  KernelFaultScope(const KernelFaultScope&) = delete;
  KernelFaultScope& operator=(const KernelFaultScope&) = delete;
  ~KernelFaultScope();

  // The device or shared-memory address of a host address that belongs to the kernel.
  std::optional<uint64_t> kernel_address(const void* host) const;

 private:
  const AddressSpace& memory_;
  const Cluster& cluster_;
};

}  // namespace drywarp::machine
