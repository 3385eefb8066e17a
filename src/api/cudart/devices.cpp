// Entry points for choosing, describing, configuring and connecting devices.
#include "call.h"

#include <cstdio>

#include "runtime/device/properties.h"

using namespace drywarp::api;

namespace {

void set_flags(Device& device, unsigned flags) {
  const unsigned schedule = flags & cudaDeviceScheduleMask;
  require((flags & ~unsigned{cudaDeviceMask}) == 0 && (schedule & (schedule - 1)) == 0);
  device.flags = flags;
}

}  // namespace

cudaError_t cudaGetDeviceCount(int* count) {
  return call_from_anywhere([&] {
    at(count) = 0;
    *count = Runtime::get().device_count();
  });
}

cudaError_t cudaSetDevice(int device) {
  return call([&] { Contexts::get().bind_primary(Runtime::get().device(device)); });
}

cudaError_t cudaGetDevice(int* device) {
  return call([&] { at(device) = int(Runtime::get().current_device().index()); });
}

// The devices are all alike, so the first matches as well as any.
cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp* wanted) {
  return call_from_anywhere([&] {
    require(wanted != nullptr);
    at(device) = int(Runtime::get().device(0).index());
  });
}

cudaError_t cudaSetValidDevices(int* devices, int count) {
  return call([&] {
    require(count >= 0 && count <= Runtime::get().device_count());
    for (const int device : array_at(devices, count)) Runtime::get().device(device);
    if (count != 0 && Contexts::current() == nullptr) Runtime::get().set_current_device(devices[0]);
  });
}

cudaError_t cudaInitDevice(int device, unsigned device_flags, unsigned flags) {
  return call([&] {
    Device& chosen = Runtime::get().device(device);
    if ((flags & cudaInitDeviceFlagsAreValid) != 0) set_flags(chosen, device_flags);
    Contexts::get().activate_primary(chosen);
  });
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return call([&] {
    const Context& context = Contexts::get().bind();
    require(context.is_primary, cudaErrorIncompatibleDriverContext);
    set_flags(context.device, flags);
  });
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return call([&] {
    const Context* const context = Contexts::current();
    at(flags) = context != nullptr && !context->is_primary ? context->flags.load()
                                                           : Runtime::get().current_device().flags | cudaDeviceMapHost;
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return call_from_anywhere([&] { at(properties) = properties_of(Runtime::get().device(device).card()); });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return call([&] {
    const DeviceDescription& card = Runtime::get().device(device).card();
    require(int(attribute) > 0 && int(attribute) < DeviceDescription::attribute_limit);
    at(value) = card[attribute];
  });
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int size, int device) {
  return call([&] {
    const DeviceDescription& card = Runtime::get().device(device).card();
    require(text != nullptr && size > 0);
    const int length = std::snprintf(text, size, "%04X:%02X:%02X.0", card[cudaDevAttrPciDomainId],
                                     card[cudaDevAttrPciBusId], card[cudaDevAttrPciDeviceId]);
    require(length < size);
  });
}

cudaError_t cudaDeviceGetByPCIBusId(int* device, const char* text) {
  return call([&] {
    std::array<unsigned, 3> place{};  // domain, bus and slot
    if (std::sscanf(&at(text), "%x:%x:%x", place.data(), &place[1], &place[2]) != 3) {
      place[0] = 0;
      require(std::sscanf(text, "%x:%x", &place[1], &place[2]) == 2);
    }
    for (int ordinal = 0;; ++ordinal) {
      const DeviceDescription& card = Runtime::get().device(ordinal).card();
      const std::array own{card[cudaDevAttrPciDomainId], card[cudaDevAttrPciBusId], card[cudaDevAttrPciDeviceId]};
      if (!std::equal(own.begin(), own.end(), place.begin())) continue;
      at(device) = ordinal;
      return;
    }
  });
}

cudaError_t cudaDeviceSynchronize() {
  return call([] { usable_device().synchronize(); });
}

cudaError_t cudaDeviceReset() {
  return call([] { Contexts::get().reset_primary(Runtime::get().current_device()); });
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return call_outside_capture([&] {
    // The stacks are replaced.
    if (limit == cudaLimitStackSize) usable_device().drain();
    usable_device().limits().set(limit, value);
  });
}

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return call([&] { at(value) = usable_device().limits().get(limit); });
}

cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache preference) {
  return call_outside_capture([&] {
    require(unsigned(preference) <= cudaFuncCachePreferEqual);
    usable_device().cache_preference = preference;
  });
}

cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache* preference) {
  return call([&] { at(preference) = usable_device().cache_preference; });
}

// Banks have been four bytes wide since Maxwell, whatever is asked for.
cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig banks) {
  return call_outside_capture([&] {
    usable_device();
    require(unsigned(banks) <= cudaSharedMemBankSizeEightByte);
  });
}

cudaError_t cudaDeviceGetSharedMemConfig(cudaSharedMemConfig* banks) {
  return call([&] {
    usable_device();
    at(banks) = cudaSharedMemBankSizeFourByte;
  });
}

cudaError_t cudaCtxResetPersistingL2Cache() {
  return call([] { device_of_current_context(); });
}

cudaError_t cudaDeviceCanAccessPeer(int* possible, int device, int peer) {
  return call([&] { at(possible) = int(Runtime::get().device(device).can_access(Runtime::get().device(peer))); });
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  return call([&] {
    require(flags == 0);
    usable_device().enable_peer(Runtime::get().device(peer));
  });
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
  return call_outside_capture([&] { usable_device().disable_peer(Runtime::get().device(peer)); });
}

cudaError_t cudaDeviceGetP2PAttribute(int* value, cudaDeviceP2PAttr attribute, int source, int destination) {
  return call([&] {
    require(value != nullptr);
    require(&Runtime::get().device(source) != &Runtime::get().device(destination), cudaErrorInvalidDevice);
    require(attribute >= cudaDevP2PAttrPerformanceRank && attribute <= cudaDevP2PAttrOnlyPartialNativeAtomicSupported);
    at(value) = int(Runtime::get().device(source).card().peer_access && attribute != cudaDevP2PAttrPerformanceRank &&
                    attribute != cudaDevP2PAttrOnlyPartialNativeAtomicSupported);
  });
}
