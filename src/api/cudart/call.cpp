// The calling thread's last error and default stream, and the entry points about errors and versions.
#include "call.h"

#include <utility>

#include "../observers.h"
#include "logs.h"
#include "runtime/controller.h"
#include "unasked_errors.h"

namespace drywarp::api {
namespace {

thread_local cudaError_t last_error = cudaSuccess;
thread_local bool per_thread_default = false;
thread_local bool within_driver_call = false;

Device& device_of_context() {
  Contexts& contexts = Contexts::get();
  return (within_driver_call ? Contexts::require_current() : contexts.bind()).device;
}

}  // namespace

int record_error(int code) { return last_error = cudaError_t(code); }

cudaError_t record_exception() noexcept {
  try {
    throw;
  } catch (const CudaError& error) {
    if (Observer* observer = Observer::get()) observer->call_failed(error);
    log_failure(error);
    return last_error = error.code();
  } catch (...) {
    return last_error = current_exception_code();
  }
}

CallScope::CallScope() {
  install_observer_once();
  if (Observer* observer = Observer::get()) observer->call_begins();
}

CallScope::~CallScope() {
  if (Observer* observer = Observer::get()) observer->call_ends();
  if (auto* controller = drywarp::runtime::Controller::get()) controller->call_ends();
}

// A function of the driver API has decided for itself.
void require_permitted_caller() {
  if (!within_driver_call && Executor::in_host_function())
    fail(cudaErrorNotPermitted, {"a host function or a stream's callback may not call CUDA"});
}

void require_no_fault() { Runtime::get().current_device().require_usable(); }

Device& device_of_current_context() {
  Contexts::require_current();
  return usable_device();
}

Device& usable_device() {
  Device& device = device_of_context();
  device.require_usable();
  return device;
}

std::shared_ptr<Stream> stream_of(cudaStream_t handle) {
  if (handle == nullptr) handle = per_thread_default ? cudaStreamPerThread : cudaStreamLegacy;
  if (handle == cudaStreamLegacy || handle == cudaStreamPerThread) device_of_context();
  Runtime& runtime = Runtime::get();
  std::shared_ptr<Stream> stream = handle == cudaStreamLegacy
                                       ? runtime.current_device().legacy_stream().shared_from_this()
                                   : handle == cudaStreamPerThread ? runtime.per_thread_stream()
                                                                   : runtime.streams.find(handle);
  stream->device().require_usable();
  return stream;
}

std::shared_ptr<Stream> uncaptured_stream_of(cudaStream_t handle) {
  std::shared_ptr<Stream> stream = stream_of(handle);
  stream->spoil_capture(cudaErrorStreamCaptureUnsupported);
  return stream;
}

std::shared_ptr<Array> array_of(cudaArray_const_t handle) {
  std::shared_ptr<Array> array = Runtime::get().arrays.find(handle);
  array->device().require_usable();
  return array;
}

Context& context_of_stream(cudaStream_t handle) {
  const Device& device = stream_of(handle)->device();
  if (handle == nullptr || handle == cudaStreamLegacy || handle == cudaStreamPerThread)
    return Contexts::require_current();
  Context* const owner = Contexts::get().owner_of(handle);
  return owner != nullptr ? *owner : Contexts::get().primary(device);
}

PerThreadDefault::PerThreadDefault() { per_thread_default = true; }
PerThreadDefault::~PerThreadDefault() { per_thread_default = false; }
void PerThreadDefault::set(bool is_on) { per_thread_default = is_on; }
bool PerThreadDefault::is_on() { return per_thread_default; }

DriverCall::DriverCall() : last_error_(last_error), was_within_(std::exchange(within_driver_call, true)) {}

DriverCall::~DriverCall() {
  last_error = last_error_;
  within_driver_call = was_within_;
}

}  // namespace drywarp::api

using namespace drywarp::api;

cudaError_t cudaPeekAtLastError() {
  if (last_error != cudaSuccess) note_error_was_asked_for();
  return last_error;
}

cudaError_t cudaGetLastError() {
  if (last_error != cudaSuccess) note_error_was_asked_for();
  return std::exchange(last_error, cudaSuccess);
}

const char* cudaGetErrorName(cudaError_t error) { return error_name(error); }
const char* cudaGetErrorString(cudaError_t error) { return error_text(error); }

cudaError_t cudaRuntimeGetVersion(int* version) {
  return call_from_anywhere([&] { at(version) = CUDART_VERSION; });
}

cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

DRYWARP_EXPORT cudaError_t cudaProfilerStart() {
  return call_outside_capture([] {
    usable_device();
    if (Observer* observer = Observer::get()) observer->profiling_switched(true);
  });
}

DRYWARP_EXPORT cudaError_t cudaProfilerStop() {
  return call_from_anywhere([] {
    usable_device().issue_order().require_no_capture();
    if (Observer* observer = Observer::get()) observer->profiling_switched(false);
  });
}
