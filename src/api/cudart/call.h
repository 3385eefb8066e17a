// What every entry point needs: NVIDIA's declarations, the last error, and the objects behind handles.
#pragma once

// The definitions take their visibility from these declarations, so this header must come first.
#define CUDA_ENABLE_DEPRECATED
#pragma GCC visibility push(default)
#include <cuda_runtime_api.h>
#pragma GCC visibility pop

#include <memory>
#include <span>
#include <type_traits>

#include "runtime/device/context.h"
#include "runtime/runtime.h"
#include "runtime/status.h"

// For the entry points that no public header declares.
#define DRYWARP_EXPORT extern "C" [[gnu::visibility("default")]]

namespace drywarp::api {

using namespace runtime;

// Sets the calling thread's last error, and returns it.
int record_error(int code);

// Within a handler: does that for the exception in flight.
cudaError_t record_exception() noexcept;

// Installs the observer before the first call, and tells it of the end of each.
class CallScope {
 public:
  CallScope();
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  ~CallScope();
};

// CUDA forbids all calls in a host function, but a card lets some pass.
enum class Callers : bool { program, host_functions_too };

void require_permitted_caller();

// Runs an entry point's body, so that no exception reaches the program. A body returns nothing, or else whether the
// work that it was asked about is ready.
template <class Body>
cudaError_t call(const Body& body, Callers callers = Callers::program) noexcept try {
  const CallScope scope;
  if (callers == Callers::program) require_permitted_caller();
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
    return cudaSuccess;
  } else {
    return body() ? cudaSuccess : cudaErrorNotReady;
  }
} catch (...) {
  return record_exception();
}

template <class Body>
cudaError_t call_from_anywhere(const Body& body) noexcept {
  return call(body, Callers::host_functions_too);
}

// For what CUDA calls potentially unsafe: a graph would not repeat it, and so a capture forbids it.
template <class Body>
cudaError_t call_outside_capture(const Body& body) noexcept {
  return call([&] {
    Runtime::get().issue_order().require_no_capture();
    return body();
  });
}

// A pointer of the program's that may not be null.
template <class Value>
Value& at(Value* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

template <class Value>
std::span<Value> array_at(Value* first, size_t count) {
  require(first != nullptr || count == 0);
  return {first, count};
}

template <class Value, class Given>
void store_if_wanted(Value* pointer, const Given& value) {
  if (pointer != nullptr) *pointer = value;
}

// Becomes whichever of CUDA's opaque pointer types it is assigned to.
struct Handle {
  void* object;

  template <class Opaque>
  operator Opaque*() const {
    return static_cast<Opaque*>(object);
  }
};

// These fail with the device's sticky error. The second needs no context.
Device& usable_device();
void require_no_fault();
// For the few calls of the runtime API that make no context current by themselves.
Device& device_of_current_context();
std::shared_ptr<Stream> stream_of(cudaStream_t handle);
// For the calls that no graph can hold.
std::shared_ptr<Stream> uncaptured_stream_of(cudaStream_t handle);
std::shared_ptr<Array> array_of(cudaArray_const_t handle);

Context& context_of_stream(cudaStream_t handle);

// Puts a new object into one of the runtime's tables, until the program destroys it or the current context ends.
template <auto table, class Object>
Handle add_to_context(const std::shared_ptr<Object>& object) {
  Contexts::get().adopt(Contexts::require_current(), object,
                        [](const void* handle) { (Runtime::get().*table).forget(handle); });
  return {(Runtime::get().*table).add(object)};
}

inline ImageObjects& usable_images() {
  usable_device();
  return Runtime::get().images;
}

inline std::shared_ptr<Event> event_of(cudaEvent_t handle) { return Runtime::get().events.find(handle); }

// While one lives, stream 0 is the calling thread's own default stream instead of the legacy one.
class PerThreadDefault {
 public:
  PerThreadDefault();
  PerThreadDefault(const PerThreadDefault&) = delete;
  PerThreadDefault& operator=(const PerThreadDefault&) = delete;
  ~PerThreadDefault();

  // The same without a scope.
  static void set(bool is_on);
  static bool is_on();
};

// While one lives, the calling thread is within a function of the driver API. The runtime then makes no context
// current by itself, and the program's last error comes back afterwards.
class DriverCall {
 public:
  DriverCall();
  DriverCall(const DriverCall&) = delete;
  DriverCall& operator=(const DriverCall&) = delete;
  ~DriverCall();

 private:
  cudaError_t last_error_;
  bool was_within_;
};

}  // namespace drywarp::api
