#include "replacement/replacement.h"

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <shared_mutex>
#include <utility>

#include "support/report.h"

namespace drywarp::replacement {
namespace {

struct Failure {
  int status;
  Outcome outcome;
  bool is_silent = false;
};

thread_local const char* current_function = "";

// The user never wrote the suffixes that the headers add.
std::string_view function_name() {
  std::string_view name = current_function;
  if (name.ends_with("_ptsz") || name.ends_with("_ptds")) name.remove_suffix(5);
  if (name.ends_with("_v2") || name.ends_with("_v3") || name.ends_with("_v4")) name.remove_suffix(3);
  return name;
}

// The libraries that do the arithmetic free their memory when the process ends, and work may still be queued then.
std::shared_mutex working;
std::atomic<bool> has_ended = false;
std::atomic<pid_t> working_process = 0;

[[gnu::destructor]] void finish_working() {
  has_ended = true;
  // A forked child has the lock but not the thread that would let go of it.
  if (working_process == getpid()) const std::unique_lock lock(working);
}

void submit(cudaStream_t stream, Work work, bool waits) {
  if (working_process == 0) working_process = getpid();
  auto guarded = [work = std::move(work)](DeviceAccess& device) {
    const std::shared_lock lock(working);
    if (!has_ended) work(device);
  };
  const Outcome outcome = services().enqueue(stream, {function_name(), std::move(guarded)}, waits);
  require(outcome,
          outcome.code == cudaErrorStreamCaptureUnsupported ? statuses.cannot_wait : statuses.execution_failed);
}

[[noreturn]] void give_up(const std::string& subject) {
  services().report_internal_error(subject + " is not supported yet; it returns " +
                                   statuses.name(statuses.not_supported));
  throw Failure{statuses.not_supported, {}, true};
}

}  // namespace

Services& services() {
  if (__cudaDrywarpServices != nullptr) return *__cudaDrywarpServices();
  std::fprintf(stderr, "error: this %s is drywarp's\n  help: start the program with `drywarp run`\n", current_function);
  _exit(failure_status);
}

void fail(int status, std::string reason) { throw Failure{status, {cudaSuccess, std::move(reason)}}; }

void answer(int status) { throw Failure{status, {}, true}; }

void require(const Outcome& outcome, int status) {
  if (outcome.code == cudaSuccess) return;
  throw Failure{outcome.code == cudaErrorMemoryAllocation ? statuses.out_of_memory : status, outcome};
}

void refuse(std::string_view what) { give_up(std::string(function_name()) + ": " + std::string(what)); }

void require_on_host(const void* pointer, std::string_view name) {
  if (pointer == nullptr) fail(statuses.invalid_value, "`" + std::string(name) + "` is null");
  if (!services().is_device_pointer(pointer)) return;
  // The real library would crash, so no program can be counting on this status.
  const std::string reason = "`" + std::string(name) + "` points to device memory, and the host must use it";
  services().report_misuse(std::string(function_name()) + ": " + reason);
  fail(statuses.invalid_value, reason);
}

std::string& last_reason() {
  static thread_local std::string reason;
  return reason;
}

void require_device() { require(services().find_device(), statuses.not_initialized); }

void require_allocating(int status) {
  require_device();
  require(services().begin_allocating(), status);
}

void wait_as_if_freeing() { services().begin_freeing(); }

void warn_of_logging(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    if (const char* value = std::getenv(variable); value != nullptr && std::atoi(value) != 0)
      services().warn(std::string(variable) + " is not supported\n  help: `drywarp run --log-calls` logs each call");
  }
}

bool has_tf32() {
  const char* const setting = std::getenv("NVIDIA_TF32_OVERRIDE");
  return (setting == nullptr || std::string_view(setting) != "0") &&
         services().device_attribute(cudaDevAttrComputeCapabilityMajor) >= 8;
}

void enqueue(cudaStream_t stream, Work work) { submit(stream, std::move(work), false); }
void enqueue_and_wait(cudaStream_t stream, Work work) { submit(stream, std::move(work), true); }

Entry::Entry(const char* function) : outer_(std::exchange(current_function, function)) {}
Entry::~Entry() { current_function = outer_; }

Status status_of_exception() noexcept {
  try {
    throw;
  } catch (const Failure& failure) {
    last_reason() = failure.outcome.cause;
    if (!failure.is_silent) services().call_failed(function_name(), statuses.name(failure.status), failure.outcome);
    return {failure.status};
  } catch (const std::bad_alloc&) {
    services().report_internal_error(out_of_host_memory);
    return {statuses.out_of_memory};
  } catch (const std::exception& error) {
    services().report_internal_error(std::string(function_name()) + ": " + error.what());
    return {statuses.execution_failed};
  }
}

// The weak definitions that the build generates end here.
extern "C" int drywarp_missing_function(const char* name) {
  return call(name, [] { give_up(std::string(function_name())); }).value;
}

}  // namespace drywarp::replacement
