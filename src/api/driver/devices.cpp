// Functions that describe devices.
#include "call.h"

#include <cstdio>
#include <cstring>

#include "runtime/device/properties.h"

using namespace drywarp::api;
using namespace drywarp::api::driver;

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return answer([&] { at(device) = int(device_of(ordinal).index()); });
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  return answer([&] {
    require(name != nullptr && size > 0);
    std::snprintf(name, size_t(size), "%s", device_of(device).card().name.c_str());
  });
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  return answer([&] { at(uuid) = properties_of(device_of(device).card()).uuid; });
}

CUresult cuDeviceTotalMem_v2(size_t* size, CUdevice device) {
  return answer([&] { at(size) = device_of(device).card().memory; });
}

CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice device) {
  return answer([&] {
    require(major != nullptr && minor != nullptr);
    *major = device_of(device).card()[cudaDevAttrComputeCapabilityMajor];
    *minor = device_of(device).card()[cudaDevAttrComputeCapabilityMinor];
  });
}

CUresult cuDeviceGetProperties(CUdevprop* properties, CUdevice device) {
  return answer([&] {
    const DeviceDescription& card = device_of(device).card();
    at(properties) = {card[cudaDevAttrMaxThreadsPerBlock],
                      {card[cudaDevAttrMaxBlockDimX], card[cudaDevAttrMaxBlockDimY], card[cudaDevAttrMaxBlockDimZ]},
                      {card[cudaDevAttrMaxGridDimX], card[cudaDevAttrMaxGridDimY], card[cudaDevAttrMaxGridDimZ]},
                      card[cudaDevAttrMaxSharedMemoryPerBlock],
                      card[cudaDevAttrTotalConstantMemory],
                      card[cudaDevAttrWarpSize],
                      card[cudaDevAttrMaxPitch],
                      card[cudaDevAttrMaxRegistersPerBlock],
                      card[cudaDevAttrClockRate],
                      card[cudaDevAttrTextureAlignment]};
  });
}

CUresult cuDeviceGetTexture1DLinearMaxWidth(size_t* texels, CUarray_format format, unsigned count, CUdevice device) {
  return answer([&] { at(texels) = max_linear_texels(device_of(device), channels_of(format, count)); });
}
