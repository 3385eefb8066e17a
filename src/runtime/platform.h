// What all devices of the process share.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "jit/compiler.h"
#include "machine/machine.h"
#include "runtime/memory/memory.h"
#include "runtime/streams/scheduler.h"
#include "support/paths.h"
#include "support/settings.h"

namespace drywarp::runtime {

class Capture;

struct Platform {
  Platform(const Settings& chosen, uint64_t device_memory, bool is_observed)
      : settings(chosen),
        policy(machine::Policy::choose(chosen, is_observed)),
        machine(chosen, policy, jit::make_compiler(own_folder())),
        memory(machine.memory(), chosen.gpus, device_memory),
        scheduler(policy.seed) {}

  const Settings settings;
  const machine::Policy policy;
  machine::Machine machine;
  Memory memory;
  Scheduler scheduler;

  // Guards the order in which the program issues work: the state of streams, events and captures. It is never held
  // while waiting, and the machine's threads never take it.
  std::mutex issue_mutex;
  std::vector<std::shared_ptr<Capture>> captures;  // those under way
};

}  // namespace drywarp::runtime
