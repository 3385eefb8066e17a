// Functions for primary and created contexts, and each thread's stack of them.
#include "call.h"

using namespace drywarp::api;
using namespace drywarp::api::driver;

namespace {

unsigned checked_context_flags(unsigned flags) {
  const unsigned schedule = flags & CU_CTX_SCHED_MASK;
  require((flags & ~unsigned{CU_CTX_FLAGS_MASK}) == 0 && (schedule & (schedule - 1)) == 0);
  return flags;
}

std::atomic<unsigned>& flags_of(Context& context) { return context.is_primary ? context.device.flags : context.flags; }

Context& given_context(CUcontext handle, cudaError_t if_null = cudaErrorInvalidValue) {
  require(handle != nullptr, if_null);
  return Contexts::get().from_handle(handle);
}

}  // namespace

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return answer([&] {
    require(context != nullptr);
    *context = Handle{&Contexts::get().retain_primary(device_of(device))};
  });
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  return answer([&] { Contexts::get().release_primary(device_of(device)); });
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
  return answer([&] { Contexts::get().reset_primary(device_of(device)); });
}

CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags) {
  return answer([&] {
    require((flags & CU_CTX_MAP_HOST) == 0);
    device_of(device).flags = checked_context_flags(flags);
  });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* is_active) {
  return answer([&] {
    require(flags != nullptr && is_active != nullptr);
    *flags = device_of(device).flags;
    *is_active = int(Contexts::get().primary(device_of(device)).is_alive);
  });
}

CUresult cuCtxCreate_v4(CUcontext* context, CUctxCreateParams* parameters, unsigned flags, CUdevice device) {
  return answer([&] {
    require(context != nullptr);
    if (parameters != nullptr && (parameters->numExecAffinityParams != 0 || parameters->cigParams != nullptr))
      refuse("contexts with an execution affinity, or within graphics, are not supported");
    device_of(device).require_usable();
    Context& created = Contexts::get().create(device_of(device), checked_context_flags(flags));
    Contexts::push(created);
    *context = Handle{&created};
  });
}

CUresult cuCtxCreate_v3(CUcontext* context, CUexecAffinityParam* affinities, int count, unsigned flags,
                        CUdevice device) {
  CUctxCreateParams parameters{affinities, count};
  return cuCtxCreate_v4(context, &parameters, flags, device);
}

CUresult cuCtxCreate_v2(CUcontext* context, unsigned flags, CUdevice device) {
  return cuCtxCreate_v4(context, nullptr, flags, device);
}

CUresult cuCtxDestroy_v2(CUcontext context) {
  return answer([&] { Contexts::get().destroy(given_context(context)); });
}

// Nothing can attach to a context, so its maker is its only user.
CUresult cuCtxDetach(CUcontext context) { return cuCtxDestroy_v2(context); }

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  return answer([&] { Contexts::push(given_context(context)); });
}

CUresult cuCtxPopCurrent_v2(CUcontext* context) {
  return answer([&] { store_if_wanted(context, Handle{&Contexts::pop()}); });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return answer([&] { Contexts::set_current(context != nullptr ? &given_context(context) : nullptr); });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return answer([&] { at(context) = Handle{Contexts::current()}; });
}

// Libraries ask in order to learn whether there is a current context.
CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext context) {
  return answer([&] {
    if (context == nullptr && Contexts::current() == nullptr) return cudaErrorDeviceUninitialized;
    at(device) = int(context_of(context).device.index());
    return cudaSuccess;
  });
}

CUresult cuCtxGetDevice(CUdevice* device) { return cuCtxGetDevice_v2(device, nullptr); }

CUresult cuCtxGetFlags(unsigned* flags) {
  return answer([&] { at(flags) = flags_of(context_of(nullptr)); });
}

CUresult cuCtxSetFlags(unsigned flags) {
  return answer([&] { flags_of(context_of(nullptr)) = checked_context_flags(flags); });
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  return answer([&] { at(id) = context_of(context).id; });
}

CUresult cuCtxGetApiVersion(CUcontext context, unsigned* version) {
  return answer([&] {
    context_of(context);
    at(version) = 3020;  // when addresses became 64 bits wide
  });
}

CUresult cuCtxSynchronize_v2(CUcontext context) {
  return answer([&] {
    Device& device = context_of(context).device;
    device.require_usable();
    device.synchronize();
  });
}

CUresult cuCtxSynchronize() { return cuCtxSynchronize_v2(nullptr); }

// The contexts of one device always reach each other's memory.
CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  return answer([&] {
    return cudaDeviceEnablePeerAccess(int(given_context(peer, cudaErrorDeviceUninitialized).device.index()), flags);
  });
}

CUresult cuCtxDisablePeerAccess(CUcontext peer) {
  return answer([&] {
    return cudaDeviceDisablePeerAccess(int(given_context(peer, cudaErrorDeviceUninitialized).device.index()));
  });
}
