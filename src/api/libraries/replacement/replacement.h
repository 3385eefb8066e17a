// What every entry point of a library's replacement needs: statuses, handles, and work in a stream's order.
//
// Include NVIDIA's header between `#pragma GCC visibility push(default)` and `pop`, and define its functions:
//
//   cufftResult cufftExecC2C(cufftHandle plan, cufftComplex* in, cufftComplex* out, int direction) {
//     return call(__func__, [&] {
//       require(in != nullptr, CUFFT_INVALID_VALUE, "`idata` is null");
//       enqueue(stream, [=](DeviceAccess& device) { ... device.read("idata", in, Shape::array(n)) ... });
//     });
//   }
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>

#include "replacement/services.h"

namespace drywarp::replacement {

using runtime::Arithmetic;
using runtime::DeviceAccess;
using runtime::Shape;
using runtime::Use;

// The statuses with which a library answers what any of them can meet. Success is 0.
struct Statuses {
  int not_supported;
  int not_initialized;  // there is no device
  int invalid_value;
  int out_of_memory;
  int execution_failed;  // the runtime refuses the work, as after a fault
  const char* (*name)(int status);
  int cannot_wait = execution_failed;  // the host needs a result, and the stream is being captured
};

// Each replacement defines it.
extern const Statuses statuses;

// Becomes whichever library's status it is returned as.
struct Status {
  int value = 0;

  template <class Enumeration>
  operator Enumeration() const {
    return Enumeration(value);
  }
};

// Without libdrywarp.so in the process, says so and ends it.
Services& services();

// Ends the call with a status that the real library gives too. `check` passes the reason on.
[[noreturn]] void fail(int status, std::string reason);

// Ends the call with a status that only informs, so that `check` says nothing of it.
[[noreturn]] void answer(int status);

inline void require(bool condition, int status, const char* reason) {
  if (!condition) fail(status, reason);
}

// Ends the call with `status` unless the runtime has done what it was asked to.
void require(const Outcome& outcome, int status);

// For what the real library would do and this one cannot: says "FUNCTION: `what` is not supported yet", once.
[[noreturn]] void refuse(std::string_view what);

// Fails unless the host can use a pointer that the function takes for the host's.
void require_on_host(const void* pointer, std::string_view name);

template <class Value>
Value& on_host(Value* pointer, std::string_view name) {
  require_on_host(pointer, name);
  return *pointer;
}

// Why the calling thread's latest call failed, for the libraries that tell.
std::string& last_reason();

// For the functions that create a handle.
void require_device();
// For those that allocate on a card. Like cudaMalloc, they invalidate a capture, and then fail with `status`.
void require_allocating(int status);
// For those that free on a card. Like cudaFree, they wait for the device or invalidate a capture, but they succeed.
void wait_as_if_freeing();

// Warns of each of the real library's variables that is set, and asks for a log.
void warn_of_logging(std::initializer_list<const char*> variables);

// Whether a product that may round its factors to TF32 does so on the current device.
bool has_tf32();

using Work = std::function<void(DeviceAccess&)>;

// The work must own all that it needs: capture by value.
void enqueue(cudaStream_t stream, Work work);
// For a result that the host gets. Fails while the stream is being captured.
void enqueue_and_wait(cudaStream_t stream, Work work);

// While one lives, the calling thread is within that function of the library.
class Entry {
 public:
  explicit Entry(const char* function);
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;
  ~Entry();

 private:
  const char* outer_;
};

// Within a handler, and within an Entry.
Status status_of_exception() noexcept;

// Runs an entry point's body, so that no exception reaches the program.
template <class Body>
Status call(const char* function, const Body& body) noexcept {
  const Entry entry(function);
  try {
    body();
    return {};
  } catch (...) {
    return status_of_exception();
  }
}

// The objects of one type that the program holds, each under its address. A stale handle is an error and no crash.
template <class Object>
class Handles {
 public:
  Handles(const char* name, int status_if_unknown) : name_(name), status_if_unknown_(status_if_unknown) {}

  template <class Opaque>
  void create(Opaque** handle, Object object = {}) {
    require_on_host(handle, name_);
    auto owned = std::make_unique<Object>(std::move(object));
    *handle = reinterpret_cast<Opaque*>(owned.get());
    const std::scoped_lock lock(mutex_);
    objects_.emplace(*handle, std::move(owned));
  }

  Object& operator[](const void* handle) {
    const std::scoped_lock lock(mutex_);
    return *find(handle)->second;
  }

  void destroy(const void* handle) {
    const std::scoped_lock lock(mutex_);
    objects_.erase(find(handle));
  }

 private:
  auto find(const void* handle) {
    const auto entry = objects_.find(handle);
    if (entry != objects_.end()) return entry;
    fail(status_if_unknown_,
         "`" + std::string(name_) + (handle == nullptr ? "` is null" : "` was never created, or has been destroyed"));
  }

  const char* name_;
  int status_if_unknown_;
  std::mutex mutex_;
  std::unordered_map<const void*, std::unique_ptr<Object>> objects_;
};

}  // namespace drywarp::replacement
