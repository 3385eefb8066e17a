#include "runtime/device/properties.h"

#include <cstring>

#include "support/hash.h"

namespace drywarp::runtime {

cudaDeviceProp properties_of(const DeviceDescription& card) {
  cudaDeviceProp properties{};
  card.name.copy(properties.name, sizeof properties.name - 1);
  const std::string identity = Hasher().add(card.name).add(std::to_string(card[cudaDevAttrPciBusId])).hex();
  std::memcpy(properties.uuid.bytes, identity.data(), sizeof properties.uuid.bytes);
  properties.totalGlobalMem = card.memory;
  properties.sharedMemPerBlock = card[cudaDevAttrMaxSharedMemoryPerBlock];
  properties.regsPerBlock = card[cudaDevAttrMaxRegistersPerBlock];
  properties.warpSize = card[cudaDevAttrWarpSize];
  properties.memPitch = card[cudaDevAttrMaxPitch];
  properties.maxThreadsPerBlock = card[cudaDevAttrMaxThreadsPerBlock];
  properties.maxThreadsDim[0] = card[cudaDevAttrMaxBlockDimX];
  properties.maxThreadsDim[1] = card[cudaDevAttrMaxBlockDimY];
  properties.maxThreadsDim[2] = card[cudaDevAttrMaxBlockDimZ];
  properties.maxGridSize[0] = card[cudaDevAttrMaxGridDimX];
  properties.maxGridSize[1] = card[cudaDevAttrMaxGridDimY];
  properties.maxGridSize[2] = card[cudaDevAttrMaxGridDimZ];
  properties.totalConstMem = card[cudaDevAttrTotalConstantMemory];
  properties.major = card[cudaDevAttrComputeCapabilityMajor];
  properties.minor = card[cudaDevAttrComputeCapabilityMinor];
  properties.textureAlignment = card[cudaDevAttrTextureAlignment];
  properties.texturePitchAlignment = card[cudaDevAttrTexturePitchAlignment];
  properties.multiProcessorCount = card[cudaDevAttrMultiProcessorCount];
  properties.integrated = card[cudaDevAttrIntegrated];
  properties.canMapHostMemory = card[cudaDevAttrCanMapHostMemory];
  properties.maxTexture1D = card[cudaDevAttrMaxTexture1DWidth];
  properties.maxTexture1DMipmap = card[cudaDevAttrMaxTexture1DMipmappedWidth];
  properties.maxTexture2D[0] = card[cudaDevAttrMaxTexture2DWidth];
  properties.maxTexture2D[1] = card[cudaDevAttrMaxTexture2DHeight];
  properties.maxTexture2DMipmap[0] = card[cudaDevAttrMaxTexture2DMipmappedWidth];
  properties.maxTexture2DMipmap[1] = card[cudaDevAttrMaxTexture2DMipmappedHeight];
  properties.maxTexture2DLinear[0] = card[cudaDevAttrMaxTexture2DLinearWidth];
  properties.maxTexture2DLinear[1] = card[cudaDevAttrMaxTexture2DLinearHeight];
  properties.maxTexture2DLinear[2] = card[cudaDevAttrMaxTexture2DLinearPitch];
  properties.maxTexture2DGather[0] = card[cudaDevAttrMaxTexture2DGatherWidth];
  properties.maxTexture2DGather[1] = card[cudaDevAttrMaxTexture2DGatherHeight];
  properties.maxTexture3D[0] = card[cudaDevAttrMaxTexture3DWidth];
  properties.maxTexture3D[1] = card[cudaDevAttrMaxTexture3DHeight];
  properties.maxTexture3D[2] = card[cudaDevAttrMaxTexture3DDepth];
  properties.maxTexture3DAlt[0] = card[cudaDevAttrMaxTexture3DWidthAlt];
  properties.maxTexture3DAlt[1] = card[cudaDevAttrMaxTexture3DHeightAlt];
  properties.maxTexture3DAlt[2] = card[cudaDevAttrMaxTexture3DDepthAlt];
  properties.maxTextureCubemap = card[cudaDevAttrMaxTextureCubemapWidth];
  properties.maxTexture1DLayered[0] = card[cudaDevAttrMaxTexture1DLayeredWidth];
  properties.maxTexture1DLayered[1] = card[cudaDevAttrMaxTexture1DLayeredLayers];
  properties.maxTexture2DLayered[0] = card[cudaDevAttrMaxTexture2DLayeredWidth];
  properties.maxTexture2DLayered[1] = card[cudaDevAttrMaxTexture2DLayeredHeight];
  properties.maxTexture2DLayered[2] = card[cudaDevAttrMaxTexture2DLayeredLayers];
  properties.maxTextureCubemapLayered[0] = card[cudaDevAttrMaxTextureCubemapLayeredWidth];
  properties.maxTextureCubemapLayered[1] = card[cudaDevAttrMaxTextureCubemapLayeredLayers];
  properties.maxSurface1D = card[cudaDevAttrMaxSurface1DWidth];
  properties.maxSurface2D[0] = card[cudaDevAttrMaxSurface2DWidth];
  properties.maxSurface2D[1] = card[cudaDevAttrMaxSurface2DHeight];
  properties.maxSurface3D[0] = card[cudaDevAttrMaxSurface3DWidth];
  properties.maxSurface3D[1] = card[cudaDevAttrMaxSurface3DHeight];
  properties.maxSurface3D[2] = card[cudaDevAttrMaxSurface3DDepth];
  properties.maxSurface1DLayered[0] = card[cudaDevAttrMaxSurface1DLayeredWidth];
  properties.maxSurface1DLayered[1] = card[cudaDevAttrMaxSurface1DLayeredLayers];
  properties.maxSurface2DLayered[0] = card[cudaDevAttrMaxSurface2DLayeredWidth];
  properties.maxSurface2DLayered[1] = card[cudaDevAttrMaxSurface2DLayeredHeight];
  properties.maxSurface2DLayered[2] = card[cudaDevAttrMaxSurface2DLayeredLayers];
  properties.maxSurfaceCubemap = card[cudaDevAttrMaxSurfaceCubemapWidth];
  properties.maxSurfaceCubemapLayered[0] = card[cudaDevAttrMaxSurfaceCubemapLayeredWidth];
  properties.maxSurfaceCubemapLayered[1] = card[cudaDevAttrMaxSurfaceCubemapLayeredLayers];
  properties.surfaceAlignment = card[cudaDevAttrSurfaceAlignment];
  properties.concurrentKernels = card[cudaDevAttrConcurrentKernels];
  properties.ECCEnabled = card[cudaDevAttrEccEnabled];
  properties.pciBusID = card[cudaDevAttrPciBusId];
  properties.pciDeviceID = card[cudaDevAttrPciDeviceId];
  properties.pciDomainID = card[cudaDevAttrPciDomainId];
  properties.tccDriver = card[cudaDevAttrTccDriver];
  properties.asyncEngineCount = card[cudaDevAttrAsyncEngineCount];
  properties.unifiedAddressing = card[cudaDevAttrUnifiedAddressing];
  properties.memoryBusWidth = card[cudaDevAttrGlobalMemoryBusWidth];
  properties.l2CacheSize = card[cudaDevAttrL2CacheSize];
  properties.persistingL2CacheMaxSize = card[cudaDevAttrMaxPersistingL2CacheSize];
  properties.maxThreadsPerMultiProcessor = card[cudaDevAttrMaxThreadsPerMultiProcessor];
  properties.streamPrioritiesSupported = card[cudaDevAttrStreamPrioritiesSupported];
  properties.globalL1CacheSupported = card[cudaDevAttrGlobalL1CacheSupported];
  properties.localL1CacheSupported = card[cudaDevAttrLocalL1CacheSupported];
  properties.sharedMemPerMultiprocessor = card[cudaDevAttrMaxSharedMemoryPerMultiprocessor];
  properties.regsPerMultiprocessor = card[cudaDevAttrMaxRegistersPerMultiprocessor];
  properties.managedMemory = card[cudaDevAttrManagedMemory];
  properties.isMultiGpuBoard = card[cudaDevAttrIsMultiGpuBoard];
  properties.multiGpuBoardGroupID = card[cudaDevAttrMultiGpuBoardGroupID];
  properties.hostNativeAtomicSupported = card[cudaDevAttrHostNativeAtomicSupported];
  properties.pageableMemoryAccess = card[cudaDevAttrPageableMemoryAccess];
  properties.concurrentManagedAccess = card[cudaDevAttrConcurrentManagedAccess];
  properties.computePreemptionSupported = card[cudaDevAttrComputePreemptionSupported];
  properties.canUseHostPointerForRegisteredMem = card[cudaDevAttrCanUseHostPointerForRegisteredMem];
  properties.cooperativeLaunch = card[cudaDevAttrCooperativeLaunch];
  properties.sharedMemPerBlockOptin = card[cudaDevAttrMaxSharedMemoryPerBlockOptin];
  properties.pageableMemoryAccessUsesHostPageTables = card[cudaDevAttrPageableMemoryAccessUsesHostPageTables];
  properties.directManagedMemAccessFromHost = card[cudaDevAttrDirectManagedMemAccessFromHost];
  properties.maxBlocksPerMultiProcessor = card[cudaDevAttrMaxBlocksPerMultiprocessor];
  properties.accessPolicyMaxWindowSize = card[cudaDevAttrMaxAccessPolicyWindowSize];
  properties.reservedSharedMemPerBlock = card[cudaDevAttrReservedSharedMemoryPerBlock];
  properties.hostRegisterSupported = card[cudaDevAttrHostRegisterSupported];
  properties.sparseCudaArraySupported = card[cudaDevAttrSparseCudaArraySupported];
  properties.hostRegisterReadOnlySupported = card[cudaDevAttrHostRegisterReadOnlySupported];
  properties.timelineSemaphoreInteropSupported = card[cudaDevAttrTimelineSemaphoreInteropSupported];
  properties.memoryPoolsSupported = card[cudaDevAttrMemoryPoolsSupported];
  properties.gpuDirectRDMASupported = card[cudaDevAttrGPUDirectRDMASupported];
  properties.gpuDirectRDMAFlushWritesOptions = card[cudaDevAttrGPUDirectRDMAFlushWritesOptions];
  properties.gpuDirectRDMAWritesOrdering = card[cudaDevAttrGPUDirectRDMAWritesOrdering];
  properties.memoryPoolSupportedHandleTypes = card[cudaDevAttrMemoryPoolSupportedHandleTypes];
  properties.deferredMappingCudaArraySupported = card[cudaDevAttrDeferredMappingCudaArraySupported];
  properties.ipcEventSupported = card[cudaDevAttrIpcEventSupport];
  properties.clusterLaunch = card[cudaDevAttrClusterLaunch];
  properties.unifiedFunctionPointers = card[cudaDevAttrReserved129];
  properties.deviceNumaConfig = card[cudaDevAttrNumaConfig];
  properties.deviceNumaId = card[cudaDevAttrNumaId];
  properties.mpsEnabled = card[cudaDevAttrMpsEnabled];
  properties.hostNumaId = card[cudaDevAttrHostNumaId];
  properties.gpuPciDeviceID = card[cudaDevAttrGpuPciDeviceId];
  properties.gpuPciSubsystemID = card[cudaDevAttrGpuPciSubsystemId];
  properties.hostNumaMultinodeIpcSupported = card[cudaDevAttrHostNumaMultinodeIpcSupported];
  return properties;
}

}  // namespace drywarp::runtime
