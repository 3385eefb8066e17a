// The little that watching the host's accesses needs to know of the processor.
#pragma once

#include <ucontext.h>

namespace drywarp::host {

struct FaultingAccess {
  const void* instruction = nullptr;
  bool writes = false;
};

// These take the context of a handler of SIGSEGV.

FaultingAccess faulting_access(const ucontext_t& context);

// Has `then` called, in a handler of SIGTRAP, as soon as the instruction has run. It must always be the same function.
void step_once(ucontext_t& context, void (*then)());

}  // namespace drywarp::host
