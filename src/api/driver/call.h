// What every function of the driver API needs. Most do their work through the runtime API's entry points.
#pragma once

#include "../cudart/arguments.h"
#include "functions.h"

#include <bit>

namespace drywarp::api::driver {

enum class Needs : bool { nothing, cuInit };

CUresult run_call(Needs needs, cudaError_t (*run)(const void* body), const void* body) noexcept;

// Runs a function's body, which may fail by throwing. It may also return the status of a runtime function, which has
// told the observer already, or a status that is an answer and not a mistake. Within the body the runtime API takes the
// current context as it finds it, and leaves the program's last error alone.
template <class Body>
CUresult answer(const Body& body, Needs needs = Needs::cuInit) {
  const auto run = [](const void* erased) {
    if constexpr (std::is_void_v<decltype(body())>) {
      (*static_cast<const Body*>(erased))();
      return cudaSuccess;
    } else {
      return (*static_cast<const Body*>(erased))();
    }
  };
  return run_call(needs, run, &body);
}

// Most types of the two APIs differ only in name.
template <class To, class From>
To as(From value) {
  if constexpr (requires(To to) { sizeof(*to) + sizeof(*value); })
    static_assert(sizeof(*std::declval<To>()) == sizeof(*value));
  return std::bit_cast<To>(value);
}

// Calls a runtime function with the driver's counterparts of its arguments.
template <class... Parameters, class... Arguments>
cudaError_t pass(cudaError_t (*function)(Parameters...), Arguments... arguments) {
  return function(as<Parameters>(arguments)...);
}

// For a function that is no more than that.
template <class Function, class... Arguments>
CUresult answer_by(Function function, Arguments... arguments) {
  return answer([&] { return pass(function, arguments...); });
}

inline Device& device_of(CUdevice ordinal) { return Runtime::get().device(ordinal); }
// Null stands for the current one.
Context& context_of(CUcontext handle);

cudaMemcpy3DParms runtime_form(const CUDA_MEMCPY3D& copy);
CUDA_MEMCPY3D driver_form(const cudaMemcpy3DParms& copy);
cudaChannelFormatDesc channels_of(CUarray_format format, unsigned count);

}  // namespace drywarp::api::driver
