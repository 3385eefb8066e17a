// NVIDIA's own library, for a replacement that wraps it.
#pragma once

#include <type_traits>

#include "replacement/replacement.h"
#include "signature.h"

namespace drywarp::replacement {

// Loads the library of the replacement's own name and version on first use. Says why if it gives null.
void* find_real_function(const char* name);

template <class Result, class... Parameters>
Result call_real(Result (* /*own*/)(Parameters...), const char* name, std::type_identity_t<Parameters>... arguments) {
  if (void* const function = find_real_function(name))
    return reinterpret_cast<Result (*)(Parameters...)>(function)(arguments...);
  if constexpr (std::is_pointer_v<Result>) {
    return "NVIDIA's library was not found";
  } else {
    return Result(statuses.not_supported);
  }
}

}  // namespace drywarp::replacement

#define REAL(name, ...) drywarp::replacement::call_real(name, #name __VA_OPT__(, ) __VA_ARGS__)

// Defines a function as no more than the real one.
#define PASS_ON(name, count)                                                         \
  drywarp::api::Signature<decltype(name)>::Result name(PARAMETERS_OF(name, count)) { \
    return REAL(name, ARGUMENTS_OF(name, count));                                    \
  }

// The same for a function of later releases, whose parameters are at most three integers or pointers.
#define PASS_ON_NEWER(name)                                                                                            \
  extern "C" [[gnu::visibility("default")]] int drywarp_##name(void* first, void* second, void* third) __asm__(#name); \
  int drywarp_##name(void* first, void* second, void* third) {                                                         \
    return drywarp::replacement::call_real(drywarp_##name, #name, first, second, third);                               \
  }
