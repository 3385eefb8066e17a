#include "check/host/host_calls.h"

#include <fmt/core.h>

#include "runtime/driver_status.h"

namespace drywarp::check {
namespace {

// Answers that programs expect and handle, and drywarp's own refusals, which have had their message.
bool is_benign(cudaError_t code) {
  constexpr std::array benign{
      cudaErrorNotReady,     cudaErrorPeerAccessAlreadyEnabled, cudaErrorCudartUnloading,
      cudaErrorNotSupported, cudaErrorGraphExecUpdateFailure,   cudaErrorHostMemoryAlreadyRegistered};
  return std::ranges::count(benign, code) != 0;
}

bool is_kernels_fault(cudaError_t code) {
  constexpr std::array faults{cudaErrorIllegalAddress,
                              cudaErrorMisalignedAddress,
                              cudaErrorInvalidAddressSpace,
                              cudaErrorIllegalInstruction,
                              cudaErrorInvalidPc,
                              cudaErrorLaunchFailure,
                              cudaErrorAssert,
                              cudaErrorLaunchTimeout,
                              cudaErrorDevicesUnavailable};
  return std::ranges::count(faults, code) != 0;
}

// As opposed to "cudaMalloc".
bool is_of_driver_api(std::string_view function) {
  return function.size() > 2 && function.starts_with("cu") && std::isupper(function[2]) != 0;
}

const char* status_name(std::string_view function, cudaError_t code) {
  return is_of_driver_api(function) ? runtime::driver_error_name(runtime::driver_code(code))
                                    : runtime::error_name(code);
}

std::string leak_remedy(const Region& region, bool at_reset) {
  const bool is_pinned = region.type == RegionInfo::Type::pinned;
  if (is_of_driver_api(region.allocated_by.trace.entry_point()))
    return fmt::format("free it with {} before its context ends", is_pinned ? "cuMemFreeHost" : "cuMemFree");
  const char* remedy = region.type == RegionInfo::Type::heap ? "free or delete it in a kernel"
                       : is_pinned                           ? "free it with cudaFreeHost"
                                                             : "free it with cudaFree";
  return fmt::format("{} before {}", remedy, at_reset ? "cudaDeviceReset" : "the program ends");
}

}  // namespace

void check_failed_call(Process& process, const runtime::CudaError& error) {
  if (is_benign(error.code())) return;
  // Every call after a fault fails, and only the first of an unreported one is news.
  if (is_kernels_fault(error.code()) && process.has_faulted.exchange(true)) return;
  const HostTrace trace = HostTrace::capture();
  if (!is_kernels_fault(error.code()) && trace.is_of_python_package()) return;
  process.reporter.report({Kind::api_error, trace.hash(), uint64_t(error.code())}, [&] {
    std::string call = trace.entry_point();
    const bool is_launch = call == "__cudaLaunchKernel" || call == "__cudaPushCallConfiguration";
    call = is_launch ? "a launch" : call.empty() ? "a call of CUDA" : call;
    const runtime::Cause& cause = error.cause();
    const RegionMap::Pointer region = cause.address != 0 ? process.regions.find(cause.address) : nullptr;
    const bool is_freed = region && region->freed_by;
    const std::string reason = is_freed ? (call.find("Free") != std::string::npos ? "the memory is freed already"
                                                                                  : "the memory has been freed")
                               : !cause.text.empty() ? cause.text
                                                     : runtime::error_text(error.code());
    Finding finding{
        .message = fmt::format("{} fails with {}: {}", call, status_name(call, error.code()), reason),
        .help = is_launch ? "the kernel has not run; a launch returns nothing, so call cudaGetLastError() after it"
                : is_kernels_fault(error.code()) ? "the error is that of an earlier kernel"
                : is_freed                       ? "free each allocation once, and only after its last use"
                                                 : "",
        .places = {trace.place("called here")}};
    if (region)
      region->add_places(finding,
                         cause.address != region->start ? std::optional(cause.address - region->start) : std::nullopt);
    return finding;
  });
}

void check_failed_library_call(Process& process, std::string_view function, std::string_view status,
                               const runtime::CudaError& error) {
  if (is_benign(error.code()) || (is_kernels_fault(error.code()) && process.has_faulted.exchange(true))) return;
  const HostTrace trace = HostTrace::capture();
  if (!is_kernels_fault(error.code()) && trace.is_of_python_package()) return;
  process.reporter.report({Kind::api_error, trace.hash(), std::hash<std::string_view>{}(status)}, [&] {
    return Finding{.message = fmt::format("{} fails with {}: {}", function, status, error.cause().text),
                   .places = {trace.place("called here")}};
  });
}

void check_leaks(Process& process, std::optional<unsigned> device) {
  if (process.has_faulted) return;  // nothing could be freed any more
  for (const RegionMap::Pointer& region : process.regions.live_regions()) {
    const bool is_programs = region->owner == runtime::Owner::program || region->owner == runtime::Owner::pool ||
                             region->owner == runtime::Owner::heap;
    if (!is_programs || region->type == RegionInfo::Type::registered ||
        device.value_or(region->device) != region->device || region->allocated_by.trace.is_of_python_package())
      continue;
    process.reporter.report({Kind::leak, region->allocated_by.key()}, [&] {
      return Finding{.message = fmt::format("leak of {} of {}", bytes_text(region->size), region->name()),
                     .kernel = region->allocated_by.kernel,
                     .help = leak_remedy(*region, device.has_value()),
                     .places = {region->allocated_by.place("allocated here")}};
    });
  }
}

}  // namespace drywarp::check
