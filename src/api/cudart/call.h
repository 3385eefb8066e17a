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

// Runs an entry point's body, so that no exception reaches the program. A body returns nothing, or else whether the
// work that it was asked about is ready.
template <class Body>
cudaError_t call(const Body& body) noexcept try {
  const CallScope scope;
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
    return cudaSuccess;
  } else {
    return body() ? cudaSuccess : cudaErrorNotReady;
  }
} catch (...) {
  return record_exception();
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

// These fail with the device's sticky error.
Device& usable_device();
std::shared_ptr<Stream> stream_of(cudaStream_t handle);

// Puts a new object into one of the runtime's tables, until the program destroys it or the current context ends.
template <auto table, class Object>
Handle add_to_context(const std::shared_ptr<Object>& object) {
  Contexts::get().adopt(Contexts::require_current(), object,
                        [](const void* handle) { (Runtime::get().*table).forget(handle); });
  return {(Runtime::get().*table).add(object)};
}

inline std::shared_ptr<Array> array_of(cudaArray_const_t handle) { return Runtime::get().arrays.find(handle); }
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
