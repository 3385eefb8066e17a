// Makes the twin that a program calls under --default-stream per-thread, in which stream 0 is the thread's own.
#pragma once

#include "../libraries/replacement/signature.h"
#include "call.h"

#define DEFINE_PER_THREAD_TWIN(twin, name, parameter_count)               \
  DRYWARP_EXPORT cudaError_t twin(PARAMETERS_OF(name, parameter_count)) { \
    static_assert(std::is_same_v<decltype(twin), decltype(name)>);        \
    const drywarp::api::PerThreadDefault scope;                           \
    return name(ARGUMENTS_OF(name, parameter_count));                     \
  }

// The suffix is ptsz for a function that takes a stream, and ptds for one that implies it.
#define PER_THREAD_TWIN(name, suffix, parameter_count) DEFINE_PER_THREAD_TWIN(name##_##suffix, name, parameter_count)
