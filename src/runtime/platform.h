// What all devices of the process share. Only the runtime and its devices see the whole.
#pragma once

#include "jit/compiler.h"
#include "machine/machine.h"
#include "runtime/device/environment.h"
#include "runtime/memory/memory.h"
#include "runtime/streams/issue_order.h"
#include "runtime/streams/scheduler.h"
#include "support/paths.h"
#include "support/settings.h"

namespace drywarp::runtime {

struct Platform {
  Platform(const Settings& chosen, const CudaEnvironment& variables, uint64_t device_memory, bool is_observed)
      : settings(chosen),
        policy(machine::Policy::choose(chosen, is_observed)),
        environment(variables),
        machine(chosen, policy, jit::make_compiler(own_folder())),
        memory(machine.memory(), chosen.gpus, device_memory),
        scheduler(policy.seed) {}

  const Settings settings;
  const machine::Policy policy;
  const CudaEnvironment environment;
  machine::Machine machine;
  Memory memory;
  Scheduler scheduler;
  IssueOrder issue_order;
};

}  // namespace drywarp::runtime
