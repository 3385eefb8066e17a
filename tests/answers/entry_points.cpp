// A sound call of each entry point. `pageable()` serves for whatever a call stores. Those that make or end a context
// take too long on a card, and have questions of their own.
#include "sweep.h"

#include <cuda_profiler_api.h>

namespace questions {
namespace {

constexpr auto out = pageable;
constexpr size_t none = 0;

void devices() {
  BOTH(cudaGetDeviceCount, cuDeviceGetCount, out());
  BOTH(cudaGetDevice, cuCtxGetDevice, out());
  BOTH(cudaDriverGetVersion, cuDriverGetVersion, out());
  BOTH(cudaGetDeviceFlags, cuCtxGetFlags, out());
  BOTH(cudaSetDeviceFlags, cuCtxSetFlags, 0);
  BOTH(cudaDeviceGetAttribute, cuDeviceGetAttribute, out(), cudaDevAttrWarpSize, 0);
  BOTH(cudaDeviceGetPCIBusId, cuDeviceGetPCIBusId, out(), 64, 0);
  BOTH_AFTER(char* text = out();
             cudaDeviceGetPCIBusId(text, 64, 0), cudaDeviceGetByPCIBusId, cuDeviceGetByPCIBusId, out(), text);
  BOTH(cudaDeviceSynchronize, cuCtxSynchronize);
  BOTH(cudaDeviceSetLimit, cuCtxSetLimit, cudaLimitMaxL2FetchGranularity, 64);
  BOTH(cudaDeviceGetLimit, cuCtxGetLimit, out(), cudaLimitStackSize);
  BOTH(cudaDeviceSetCacheConfig, cuCtxSetCacheConfig, cudaFuncCachePreferNone);
  BOTH(cudaDeviceGetCacheConfig, cuCtxGetCacheConfig, out());
  BOTH(cudaDeviceSetSharedMemConfig, cuCtxSetSharedMemConfig, cudaSharedMemBankSizeDefault);
  BOTH(cudaDeviceGetSharedMemConfig, cuCtxGetSharedMemConfig, out());
  BOTH(cudaCtxResetPersistingL2Cache, cuCtxResetPersistingL2Cache);
  BOTH(cudaDeviceCanAccessPeer, cuDeviceCanAccessPeer, out(), 0, 0);
  BOTH(cudaDeviceGetP2PAttribute, cuDeviceGetP2PAttribute, out(), cudaDevP2PAttrAccessSupported, 0, 0);
  BOTH(cudaDeviceGetStreamPriorityRange, cuCtxGetStreamPriorityRange, out(), out());
  CALL(cudaRuntimeGetVersion, out());
  CALL(cudaSetDevice, 0);
  CALL(cudaChooseDevice, out(), out());
  CALL(cudaSetValidDevices, out(), 1);
  CALL(cudaInitDevice, 0, 0, 0);
  CALL(cudaGetDeviceProperties, out(), 0);
  CALL(cudaDeviceEnablePeerAccess, 0, 0);
  CALL(cudaDeviceDisablePeerAccess, 0);
  CALL(cudaDeviceGetTexture1DLinearMaxWidth, out(), &floats, 0);
  CALL(cudaProfilerStart);
  CALL(cudaProfilerStop);
  CALL(cudaGetDriverEntryPoint, "cuInit", out(), 0, out());
  CALL(cudaGetDriverEntryPointByVersion, "cuInit", out(), 12000, 0, out());
  CALL(cuGetProcAddress, "cuInit", out(), 12000, 0, out());
  CALL(cuInit, 0);
  CALL(cuGetErrorName, CUDA_SUCCESS, out());
  CALL(cuGetErrorString, CUDA_SUCCESS, out());
  CALL(cuDeviceGet, out(), 0);
  CALL(cuDeviceGetName, out(), 64, 0);
  CALL(cuDeviceGetUuid, out(), 0);
  CALL(cuDeviceTotalMem, out(), 0);
  CALL(cuDeviceComputeCapability, out(), out(), 0);
  CALL(cuDeviceGetProperties, out(), 0);
  CALL(cuDeviceGetTexture1DLinearMaxWidth, out(), CU_AD_FORMAT_FLOAT, 1, 0);
  CALL(cuDevicePrimaryCtxRetain, out(), 0);
  CALL_AFTER(result_of(cuDevicePrimaryCtxRetain, 0), cuDevicePrimaryCtxRelease, 0);
  CALL(cuDevicePrimaryCtxSetFlags, 0, 0);
  CALL(cuDevicePrimaryCtxGetState, 0, out(), out());
  CALL(cuCtxGetCurrent, out());
  CALL(cuCtxSetCurrent, context());
  CALL(cuCtxPushCurrent, context());
  CALL_AFTER(cuCtxPushCurrent(context()), cuCtxPopCurrent, out());
  CALL(cuCtxGetDevice_v2, out(), context());
  CALL(cuCtxSynchronize_v2, context());
  CALL(cuCtxGetId, context(), out());
  CALL(cuCtxGetApiVersion, context(), out());
  CALL(cuCtxEnablePeerAccess, context(), 0);
  CALL(cuCtxDisablePeerAccess, context());
}

void allocations() {
  BOTH(cudaMalloc, cuMemAlloc, out(), 64);
  BOTH(cudaMallocManaged, cuMemAllocManaged, out(), 8, cudaMemAttachGlobal);
  BOTH(cudaMallocHost, cuMemAllocHost, out(), 8);
  BOTH(cudaHostAlloc, cuMemHostAlloc, out(), 8, 0);
  BOTH(cudaFree, cuMemFree, result_of(cudaMalloc, 64));
  BOTH(cudaFreeHost, cuMemFreeHost, result_of(cudaMallocHost, 8));
  BOTH(cudaHostRegister, cuMemHostRegister, pageable(), 8, 0);
  BOTH(cudaHostUnregister, cuMemHostUnregister, registered());
  BOTH(cudaHostGetDevicePointer, cuMemHostGetDevicePointer, out(), pinned(), 0);
  BOTH(cudaHostGetFlags, cuMemHostGetFlags, out(), pinned());
  BOTH(cudaMemGetInfo, cuMemGetInfo, out(), out());
  CALL(cudaMallocPitch, out(), out(), 64, 16);
  CALL(cuMemAllocPitch, out(), out(), 64, 16, 4);
  CALL(cudaMalloc3D, out(), cudaExtent{64, 2, 2});
  CALL(cudaPointerGetAttributes, out(), device());
  CALL(cuPointerGetAttribute, out(), CU_POINTER_ATTRIBUTE_MEMORY_TYPE, device());
  CALL(cuPointerGetAttributes, 1, keep(CU_POINTER_ATTRIBUTE_MEMORY_TYPE), keep(out()), device());
  CALL(cuPointerSetAttribute, keep(1), CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, result_of(cudaMalloc, 64));
  CALL(cuMemGetAddressRange, out(), out(), device());
  CALL(cudaGetSymbolAddress, out(), symbol);
  CALL(cudaGetSymbolSize, out(), symbol);

  BOTH(cudaMemPrefetchAsync, cuMemPrefetchAsync, managed(), 8, on_device, 0, stream());
  BOTH(cudaMemPrefetchBatchAsync, cuMemPrefetchBatchAsync, keep(managed()), keep<size_t>(64), 1, keep(on_device), out(),
       1, 0, stream());
  BOTH(cudaMemDiscardAndPrefetchBatchAsync, cuMemDiscardAndPrefetchBatchAsync, keep(managed()), keep<size_t>(64), 1,
       keep(on_device), out(), 1, 0, stream());
  BOTH(cudaMemDiscardBatchAsync, cuMemDiscardBatchAsync, keep(managed()), keep<size_t>(64), 1, 0, stream());
  BOTH(cudaMemAdvise, cuMemAdvise, managed(), 8, cudaMemAdviseUnsetReadMostly, on_device);
  BOTH(cudaMemRangeGetAttribute, cuMemRangeGetAttribute, out(), 4, cudaMemRangeAttributeReadMostly, managed(), 8);
  BOTH(cudaMemRangeGetAttributes, cuMemRangeGetAttributes, keep(out()), keep<size_t>(4),
       keep(cudaMemRangeAttributeReadMostly), 1, managed(), 8);
  BOTH(cudaStreamAttachMemAsync, cuStreamAttachMemAsync, stream(), managed(), none, cudaMemAttachGlobal);
}

void pools() {
  BOTH(cudaMallocAsync, cuMemAllocAsync, out(), 64, stream());
  BOTH(cudaMallocFromPoolAsync, cuMemAllocFromPoolAsync, out(), 64, default_pool(), stream());
  BOTH(cudaFreeAsync, cuMemFreeAsync, pooled(), stream());
  BOTH(cudaMemPoolCreate, cuMemPoolCreate, out(), &pool_properties);
  BOTH(cudaMemPoolDestroy, cuMemPoolDestroy, result_of(cudaMemPoolCreate, &pool_properties));
  BOTH(cudaDeviceGetDefaultMemPool, cuDeviceGetDefaultMemPool, out(), 0);
  BOTH(cudaDeviceGetMemPool, cuDeviceGetMemPool, out(), 0);
  BOTH(cudaDeviceSetMemPool, cuDeviceSetMemPool, 0, default_pool());
  BOTH(cudaMemGetDefaultMemPool, cuMemGetDefaultMemPool, out(), keep(on_device), cudaMemAllocationTypePinned);
  BOTH(cudaMemGetMemPool, cuMemGetMemPool, out(), keep(on_device), cudaMemAllocationTypePinned);
  BOTH(cudaMemSetMemPool, cuMemSetMemPool, keep(on_device), cudaMemAllocationTypePinned, default_pool());
  BOTH(cudaMemPoolTrimTo, cuMemPoolTrimTo, default_pool(), none);
  BOTH(cudaMemPoolSetAttribute, cuMemPoolSetAttribute, default_pool(), cudaMemPoolAttrReleaseThreshold, out());
  BOTH(cudaMemPoolGetAttribute, cuMemPoolGetAttribute, default_pool(), cudaMemPoolAttrReleaseThreshold, out());
  BOTH(cudaMemPoolSetAccess, cuMemPoolSetAccess, default_pool(),
       keep(cudaMemAccessDesc{on_device, cudaMemAccessFlagsProtReadWrite}), 1);
  BOTH(cudaMemPoolGetAccess, cuMemPoolGetAccess, out(), default_pool(), keep(on_device));
}

void mappings() {
  CALL(cuMemGetAllocationGranularity, out(), keep(physical_properties()), CU_MEM_ALLOC_GRANULARITY_MINIMUM);
  CALL(cuMemAddressReserve, out(), granule, granule, 0, 0);
  CALL(cuMemAddressFree, reservation(), granule);
  CALL(cuMemCreate, out(), granule, keep(physical_properties()), 0);
  CALL(cuMemRelease, physical_memory());
  CALL(cuMemMap, reservation(), granule, none, physical_memory(), 0);
  CALL(cuMemUnmap, mapping(), granule);
  CALL(cuMemSetAccess, mapping(), granule, keep(cudaMemAccessDesc{on_device, cudaMemAccessFlagsProtReadWrite}), 1);
  CALL(cuMemGetAccess, out(), &on_device, mapping());
  CALL(cuMemRetainAllocationHandle, out(), mapping());
  CALL(cuMemGetAllocationPropertiesFromHandle, out(), physical_memory());
  CALL(cuMemExportToShareableHandle, out(), physical_memory(), CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
  CALL_AFTER(long file = 0;
             cuMemExportToShareableHandle(&file, physical_memory(), CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0),
             cuMemImportFromShareableHandle, out(), file, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
}

cudaMemcpy3DParms* volume_copy() { return keep(copy_node().memcpy.copyParams); }

cudaMemcpy3DPeerParms* peer_copy() {
  const cudaMemcpy3DParms& copy = *volume_copy();
  return keep(cudaMemcpy3DPeerParms{.srcPtr = copy.srcPtr, .dstPtr = copy.dstPtr, .extent = copy.extent});
}

template <class Copy = CUDA_MEMCPY3D>
Copy* driver_copy() {
  auto* copy = keep(Copy{.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                         .srcDevice = as<CUdeviceptr>(other_device()),
                         .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                         .dstDevice = as<CUdeviceptr>(device()),
                         .WidthInBytes = 64,
                         .Height = 1});
  if constexpr (requires { copy->Depth; }) copy->Depth = 1;
  if constexpr (requires { copy->srcContext; }) copy->srcContext = copy->dstContext = context();
  return copy;
}

cudaArray_t row_array() { return result_of(cudaMallocArray, &floats, 64, 0, 0); }

// The asynchronous form takes a stream after the same arguments.
#define COPIES(function, asynchronous, ...) CALL(function, __VA_ARGS__), CALL(asynchronous, __VA_ARGS__, stream())

void copies() {
  COPIES(cudaMemcpy, cudaMemcpyAsync, device(), other_device(), 64, within_device);
  COPIES(cudaMemcpy2D, cudaMemcpy2DAsync, device(), 512, other_device(), 512, 64, 2, within_device);
  COPIES(cudaMemcpy3D, cudaMemcpy3DAsync, volume_copy());
  COPIES(cudaMemcpy3DPeer, cudaMemcpy3DPeerAsync, peer_copy());
  COPIES(cudaMemcpyPeer, cudaMemcpyPeerAsync, device(), 0, other_device(), 0, 64);
  COPIES(cudaMemcpyToSymbol, cudaMemcpyToSymbolAsync, symbol, pinned(), 16, none, to_device);
  COPIES(cudaMemcpyFromSymbol, cudaMemcpyFromSymbolAsync, pinned(), symbol, 16, none, to_host);
  COPIES(cudaMemcpy2DToArray, cudaMemcpy2DToArrayAsync, array(), none, none, pinned(), 64, 16, 2, to_device);
  COPIES(cudaMemcpy2DFromArray, cudaMemcpy2DFromArrayAsync, pinned(), 64, array(), none, none, 16, 2, to_host);
  COPIES(cudaMemcpyToArray, cudaMemcpyToArrayAsync, array(), none, none, pinned(), 16, to_device);
  COPIES(cudaMemcpyFromArray, cudaMemcpyFromArrayAsync, pinned(), array(), none, none, 16, to_host);
  CALL(cudaMemcpy2DArrayToArray, array(), none, none, array(), none, 8, 16, 2, within_device);
  CALL(cudaMemcpyArrayToArray, array(), none, none, array(), none, 8, 16, within_device);
  BOTH(cudaMemcpyBatchAsync, cuMemcpyBatchAsync, keep(device()), keep(other_device()), keep<size_t>(64), 1,
       keep(cudaMemcpyAttributes{cudaMemcpySrcAccessOrderStream}), out(), 1, stream());
  COPIES(cudaMemset, cudaMemsetAsync, device(), 0, 64);
  COPIES(cudaMemset2D, cudaMemset2DAsync, device(), 512, 0, 64, 2);
  COPIES(cudaMemset3D, cudaMemset3DAsync, cudaPitchedPtr{device(), 512, 64, 2}, 0, cudaExtent{64, 2, 2});

  COPIES(cuMemcpy, cuMemcpyAsync, device(), other_device(), 64);
  COPIES(cuMemcpyHtoD, cuMemcpyHtoDAsync, device(), pinned(), 64);
  COPIES(cuMemcpyDtoH, cuMemcpyDtoHAsync, pinned(), device(), 64);
  COPIES(cuMemcpyDtoD, cuMemcpyDtoDAsync, device(), other_device(), 64);
  COPIES(cuMemcpyPeer, cuMemcpyPeerAsync, device(), context(), other_device(), context(), 64);
  COPIES(cuMemcpyHtoA, cuMemcpyHtoAAsync, row_array(), none, pinned(), 16);
  COPIES(cuMemcpyAtoH, cuMemcpyAtoHAsync, pinned(), row_array(), none, 16);
  COPIES(cuMemcpy2D, cuMemcpy2DAsync, driver_copy<CUDA_MEMCPY2D>());
  COPIES(cuMemcpy3D, cuMemcpy3DAsync, driver_copy());
  COPIES(cuMemcpy3DPeer, cuMemcpy3DPeerAsync, driver_copy<CUDA_MEMCPY3D_PEER>());
  CALL(cuMemcpy2DUnaligned, driver_copy<CUDA_MEMCPY2D>());
  CALL(cuMemcpyDtoA, row_array(), none, device(), 16);
  CALL(cuMemcpyAtoD, device(), row_array(), none, 16);
  CALL(cuMemcpyAtoA, row_array(), none, row_array(), none, 16);
  COPIES(cuMemsetD8, cuMemsetD8Async, device(), 1, 64);
  COPIES(cuMemsetD16, cuMemsetD16Async, device(), 1, 64);
  COPIES(cuMemsetD32, cuMemsetD32Async, device(), 1, 64);
  COPIES(cuMemsetD2D8, cuMemsetD2D8Async, device(), 512, 1, 64, 2);
  COPIES(cuMemsetD2D16, cuMemsetD2D16Async, device(), 512, 1, 64, 2);
  COPIES(cuMemsetD2D32, cuMemsetD2D32Async, device(), 512, 1, 64, 2);
}

void images() {
  static constexpr CUDA_ARRAY_DESCRIPTOR plane{16, 16, CU_AD_FORMAT_FLOAT, 1};
  static constexpr CUDA_ARRAY3D_DESCRIPTOR volume{16, 16, 2, CU_AD_FORMAT_FLOAT, 1};
  CALL(cudaMallocArray, out(), &floats, 16, 16, 0);
  CALL(cudaMalloc3DArray, out(), &floats, cudaExtent{16, 16, 6}, 0);
  CALL(cudaMallocMipmappedArray, out(), &floats, cudaExtent{16, 16, 6}, 2, 0);
  CALL(cuArrayCreate, out(), &plane);
  CALL(cuArray3DCreate, out(), &volume);
  CALL(cuMipmappedArrayCreate, out(), &volume, 2);
  BOTH(cudaFreeArray, cuArrayDestroy, row_array());
  BOTH(cudaFreeMipmappedArray, cuMipmappedArrayDestroy, mipmap());
  BOTH(cudaGetMipmappedArrayLevel, cuMipmappedArrayGetLevel, out(), mipmap(), 0);
  CALL(cudaArrayGetInfo, out(), out(), out(), array());
  CALL(cudaGetChannelDesc, out(), array());
  CALL(cuArrayGetDescriptor, out(), array());
  CALL(cuArray3DGetDescriptor, out(), array());
  BOTH(cudaCreateTextureObject, cuTexObjectCreate, out(), keep(array_resource()), out(), nullptr);
  BOTH(cudaDestroyTextureObject, cuTexObjectDestroy, texture());
  BOTH(cudaGetTextureObjectResourceDesc, cuTexObjectGetResourceDesc, out(), texture());
  BOTH(cudaGetTextureObjectTextureDesc, cuTexObjectGetTextureDesc, out(), texture());
  BOTH(cudaCreateSurfaceObject, cuSurfObjectCreate, out(), keep(array_resource()));
  BOTH(cudaDestroySurfaceObject, cuSurfObjectDestroy, surface());
  BOTH(cudaGetSurfaceObjectResourceDesc, cuSurfObjectGetResourceDesc, out(), surface());
}

void streams() {
  static constexpr cudaStreamCallback_t callback = [](cudaStream_t, cudaError_t, void*) {};
  CALL(cudaStreamCreate, out());
  BOTH(cudaStreamCreateWithFlags, cuStreamCreate, out(), 0);
  BOTH(cudaStreamCreateWithPriority, cuStreamCreateWithPriority, out(), 0, 0);
  BOTH(cudaStreamDestroy, cuStreamDestroy, new_stream());
  BOTH(cudaStreamGetPriority, cuStreamGetPriority, stream(), out());
  BOTH(cudaStreamGetFlags, cuStreamGetFlags, stream(), out());
  BOTH(cudaStreamGetId, cuStreamGetId, stream(), out());
  BOTH(cudaStreamGetDevice, cuStreamGetDevice, stream(), out());
  CALL(cuStreamGetCtx, stream(), out());
  CALL(cuStreamGetCtx_v2, stream(), out(), out());
  BOTH(cudaStreamSetAttribute, cuStreamSetAttribute, stream(), cudaLaunchAttributePriority, out());
  BOTH(cudaStreamGetAttribute, cuStreamGetAttribute, stream(), cudaLaunchAttributePriority, out());
  BOTH(cudaStreamCopyAttributes, cuStreamCopyAttributes, stream(), new_stream());
  BOTH(cudaStreamSynchronize, cuStreamSynchronize, stream());
  BOTH(cudaStreamQuery, cuStreamQuery, stream());
  BOTH(cudaStreamWaitEvent, cuStreamWaitEvent, stream(), recorded_event(), 0);
  BOTH(cudaLaunchHostFunc, cuLaunchHostFunc, stream(), do_nothing, nullptr);
  BOTH(cudaStreamAddCallback, cuStreamAddCallback, stream(), callback, nullptr, 0);
  CALL(cudaEventCreate, out());
  BOTH(cudaEventCreateWithFlags, cuEventCreate, out(), 0);
  BOTH(cudaEventDestroy, cuEventDestroy, event());
  BOTH(cudaEventRecord, cuEventRecord, event(), stream());
  BOTH(cudaEventRecordWithFlags, cuEventRecordWithFlags, event(), stream(), 0);
  BOTH(cudaEventQuery, cuEventQuery, recorded_event());
  BOTH(cudaEventSynchronize, cuEventSynchronize, recorded_event());
  BOTH(cudaEventElapsedTime, cuEventElapsedTime, out(), recorded_event(), recorded_event());
  BOTH(cudaStreamBeginCapture, cuStreamBeginCapture, stream(), cudaStreamCaptureModeRelaxed);
  BOTH(cudaStreamBeginCaptureToGraph, cuStreamBeginCaptureToGraph, stream(), graph(), nullptr, nullptr, none,
       cudaStreamCaptureModeRelaxed);
  BOTH(cudaStreamEndCapture, cuStreamEndCapture, stream(), out());
  BOTH(cudaStreamIsCapturing, cuStreamIsCapturing, stream(), out());
  BOTH(cudaStreamGetCaptureInfo, cuStreamGetCaptureInfo, stream(), out(), out(), out(), out(), out(), out());
  BOTH(cudaStreamUpdateCaptureDependencies, cuStreamUpdateCaptureDependencies, stream(), nullptr, nullptr, none, 0);
  BOTH(cudaThreadExchangeStreamCaptureMode, cuThreadExchangeStreamCaptureMode, out());
}

CUfunction function() { return result_of(cudaGetFuncBySymbol, put); }
cudaKernel_t kernel() { return result_of(cudaLibraryGetKernel, library(), "put"); }

cudaLaunchConfig_t* configuration() {
  return keep(cudaLaunchConfig_t{
      2, 1, 0, stream(),
      keep(cudaLaunchAttribute{.id = cudaLaunchAttributeClusterDimension, .val = {.clusterDim = {2, 1, 1}}}), 1});
}

CUlaunchConfig* driver_configuration() {
  return keep(CUlaunchConfig{2, 1, 1, 1, 1, 1, 0, stream(), as<CUlaunchAttribute*>(configuration()->attrs), 1});
}

void kernels() {
  CALL(cudaLaunchKernel, put, dim3(1), dim3(1), arguments(), none, stream());
  CALL(cudaLaunchCooperativeKernel, put, dim3(1), dim3(1), arguments(), none, stream());
  CALL(cudaLaunchKernelExC, configuration(), put, arguments());
  CALL(cuLaunchKernel, function(), 1, 1, 1, 1, 1, 1, 0, stream(), arguments(), nullptr);
  CALL(cuLaunchCooperativeKernel, function(), 1, 1, 1, 1, 1, 1, 0, stream(), arguments());
  CALL(cuLaunchKernelEx, driver_configuration(), function(), arguments(), nullptr);
  CALL(cudaGetKernel, out(), put);
  CALL(cudaGetFuncBySymbol, out(), put);
  CALL(cudaFuncGetName, out(), put);
  CALL(cudaFuncGetParamInfo, put, none, out(), out());
  CALL(cudaFuncGetAttributes, out(), put);
  CALL(cudaFuncSetAttribute, put_two, cudaFuncAttributePreferredSharedMemoryCarveout, 0);
  CALL(cudaFuncSetCacheConfig, put, cudaFuncCachePreferNone);
  CALL(cudaFuncSetSharedMemConfig, put, cudaSharedMemBankSizeDefault);
  CALL(cudaKernelSetAttributeForDevice, kernel(), cudaFuncAttributePreferredSharedMemoryCarveout, 0, 0);
  CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor, out(), put, 32, none);
  CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, out(), put, 32, none, 0);
  CALL(cudaOccupancyAvailableDynamicSMemPerBlock, out(), put, 2, 32);
  CALL(cudaOccupancyMaxPotentialClusterSize, out(), put, configuration());
  CALL(cudaOccupancyMaxActiveClusters, out(), put, configuration());
  CALL(cuFuncGetName, out(), function());
  CALL(cuFuncGetModule, out(), function());
  CALL(cuFuncGetParamInfo, function(), none, out(), out());
  CALL(cuFuncGetAttribute, out(), CU_FUNC_ATTRIBUTE_NUM_REGS, function());
  CALL(cuFuncSetAttribute, result_of(cudaGetFuncBySymbol, put_two), cudaFuncAttributePreferredSharedMemoryCarveout, 0);
  CALL(cuFuncSetCacheConfig, function(), cudaFuncCachePreferNone);
  CALL(cuFuncSetSharedMemConfig, function(), cudaSharedMemBankSizeDefault);
  CALL(cuFuncIsLoaded, out(), function());
  CALL(cuFuncLoad, function());
  CALL(cuKernelGetName, out(), kernel());
  CALL(cuKernelGetLibrary, out(), kernel());
  CALL(cuKernelGetFunction, out(), kernel());
  CALL(cuKernelGetParamInfo, kernel(), none, out(), out());
  CALL(cuKernelGetAttribute, out(), CU_FUNC_ATTRIBUTE_NUM_REGS, kernel(), 0);
  CALL(cuKernelSetAttribute, cudaFuncAttributePreferredSharedMemoryCarveout, 0, kernel(), 0);
  CALL(cuKernelSetCacheConfig, kernel(), cudaFuncCachePreferNone, 0);
  CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor, out(), function(), 32, none);
  CALL(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, out(), function(), 32, none, 0);
  CALL(cuOccupancyAvailableDynamicSMemPerBlock, out(), function(), 2, 32);
  CALL(cuOccupancyMaxPotentialBlockSize, out(), out(), function(), nullptr, none, 0);
  CALL(cuOccupancyMaxPotentialBlockSizeWithFlags, out(), out(), function(), nullptr, none, 0, 0);
  CALL(cuOccupancyMaxPotentialClusterSize, out(), function(), driver_configuration());
  CALL(cuOccupancyMaxActiveClusters, out(), function(), driver_configuration());
}

const char* text() { return keep(module_text())->c_str(); }
CUlinkState empty_link() {
  return result_of(+[](CUlinkState* link) { return cuLinkCreate(0, nullptr, nullptr, link); });
}

const char* text_file() {
  std::FILE* file = std::tmpfile();
  std::fputs(text(), file);
  std::fflush(file);
  return keep("/proc/self/fd/" + std::to_string(fileno(file)))->c_str();
}

void modules() {
  BOTH(cudaLibraryLoadData, cuLibraryLoadData, out(), text(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  BOTH(cudaLibraryLoadFromFile, cuLibraryLoadFromFile, out(), text_file(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  BOTH(cudaLibraryUnload, cuLibraryUnload, library());
  BOTH(cudaLibraryGetKernel, cuLibraryGetKernel, out(), library(), "put");
  BOTH(cudaLibraryGetKernelCount, cuLibraryGetKernelCount, out(), library());
  BOTH(cudaLibraryEnumerateKernels, cuLibraryEnumerateKernels, out(), 1, library());
  BOTH(cudaLibraryGetGlobal, cuLibraryGetGlobal, out(), out(), library(), "counter");
  BOTH(cudaLibraryGetManaged, cuLibraryGetManaged, out(), out(), library(), "shared_counter");
  CALL(cuLibraryGetModule, out(), library());
  CALL(cuModuleLoad, out(), text_file());
  CALL(cuModuleLoadData, out(), text());
  CALL(cuModuleLoadDataEx, out(), text(), 0, nullptr, nullptr);
  CALL(cuModuleLoadFatBinary, out(), text());
  CALL(cuModuleUnload, module());
  CALL(cuModuleGetLoadingMode, out());
  CALL(cuModuleGetFunction, out(), module(), "put");
  CALL(cuModuleGetFunctionCount, out(), module());
  CALL(cuModuleEnumerateFunctions, out(), 1, module());
  CALL(cuModuleGetGlobal, out(), out(), module(), "counter");
  CALL(cuLinkCreate, 0, nullptr, nullptr, out());
  CALL(cuLinkAddFile, empty_link(), CU_JIT_INPUT_PTX, text_file(), 0, nullptr, nullptr);
  CALL_AFTER(CUlinkState link = empty_link(); cuLinkAddFile(link, CU_JIT_INPUT_PTX, text_file(), 0, nullptr, nullptr),
                                              cuLinkComplete, link, out(), out());
  CALL(cuLinkDestroy, empty_link());
}

cudaGraphNode_t node(const cudaGraphNodeParams& parameters = empty_node()) { return Added(parameters).node; }
cudaGraphExec_t executable() { return Added(kernel_node()).instantiate(); }

CUDA_KERNEL_NODE_PARAMS* driver_kernel_node() {
  return keep(CUDA_KERNEL_NODE_PARAMS{function(), 2, 1, 1, 1, 1, 1, 0, arguments()});
}

// The three entry points that take the same description of a node.
#define NODES(kind, add, set, set_in_executable, ...)                                          \
  CALL(add, out(), graph(), nullptr, none, __VA_ARGS__), CALL(set, node(kind()), __VA_ARGS__), \
      CALL_AFTER(const Added added(kind()), set_in_executable, added.instantiate(), added.node, __VA_ARGS__)

cudaGraphNodeParams copy_within_device() {
  cudaGraphNodeParams copy = copy_node();
  copy.memcpy.copyParams.kind = within_device;
  return copy;
}

void nodes() {
  NODES(kernel_node, cudaGraphAddKernelNode, cudaGraphKernelNodeSetParams, cudaGraphExecKernelNodeSetParams,
        &keep(kernel_node())->kernel);
  NODES(kernel_node, cuGraphAddKernelNode, cuGraphKernelNodeSetParams, cuGraphExecKernelNodeSetParams,
        driver_kernel_node());
  NODES(copy_node, cudaGraphAddMemcpyNode, cudaGraphMemcpyNodeSetParams, cudaGraphExecMemcpyNodeSetParams,
        volume_copy());
  NODES(copy_within_device, cudaGraphAddMemcpyNode1D, cudaGraphMemcpyNodeSetParams1D,
        cudaGraphExecMemcpyNodeSetParams1D, device(), other_device(), 64, within_device);
  NODES(copy_within_device, cudaGraphAddMemcpyNodeToSymbol, cudaGraphMemcpyNodeSetParamsToSymbol,
        cudaGraphExecMemcpyNodeSetParamsToSymbol, symbol, device(), 16, none, within_device);
  NODES(copy_within_device, cudaGraphAddMemcpyNodeFromSymbol, cudaGraphMemcpyNodeSetParamsFromSymbol,
        cudaGraphExecMemcpyNodeSetParamsFromSymbol, device(), symbol, 16, none, within_device);
  NODES(fill_node, cudaGraphAddMemsetNode, cudaGraphMemsetNodeSetParams, cudaGraphExecMemsetNodeSetParams,
        &keep(fill_node())->memset);
  NODES(host_node, cudaGraphAddHostNode, cudaGraphHostNodeSetParams, cudaGraphExecHostNodeSetParams,
        &keep(host_node())->host);
  NODES(host_node, cuGraphAddHostNode, cuGraphHostNodeSetParams, cuGraphExecHostNodeSetParams,
        &keep(host_node())->host);
  NODES(record_node, cudaGraphAddEventRecordNode, cudaGraphEventRecordNodeSetEvent,
        cudaGraphExecEventRecordNodeSetEvent, event());
  NODES(record_node, cuGraphAddEventRecordNode, cuGraphEventRecordNodeSetEvent, cuGraphExecEventRecordNodeSetEvent,
        event());
  NODES(wait_node, cudaGraphAddEventWaitNode, cudaGraphEventWaitNodeSetEvent, cudaGraphExecEventWaitNodeSetEvent,
        event());
  NODES(wait_node, cuGraphAddEventWaitNode, cuGraphEventWaitNodeSetEvent, cuGraphExecEventWaitNodeSetEvent, event());
  CALL(cuGraphAddMemcpyNode, out(), graph(), nullptr, none, driver_copy(), context());
  CALL(cuGraphMemcpyNodeSetParams, node(copy_node()), driver_copy());
  CALL_AFTER(const Added added(copy_within_device()), cuGraphExecMemcpyNodeSetParams, added.instantiate(), added.node,
             driver_copy(), context());
  CALL(cuGraphAddMemsetNode, out(), graph(), nullptr, none, &keep(fill_node())->memset, context());
  CALL(cuGraphMemsetNodeSetParams, node(fill_node()), &keep(fill_node())->memset);
  CALL_AFTER(const Added added(fill_node()), cuGraphExecMemsetNodeSetParams, added.instantiate(), added.node,
             &keep(fill_node())->memset, context());
  BOTH(cudaGraphAddEmptyNode, cuGraphAddEmptyNode, out(), graph(), nullptr, none);
  BOTH(cudaGraphAddChildGraphNode, cuGraphAddChildGraphNode, out(), graph(), nullptr, none, graph());
  BOTH_AFTER(const Added added(child_node()), cudaGraphExecChildGraphNodeSetParams, cuGraphExecChildGraphNodeSetParams,
             added.instantiate(), added.node, graph());
  BOTH(cudaGraphAddMemAllocNode, cuGraphAddMemAllocNode, out(), graph(), nullptr, none,
       &keep(allocation_node())->alloc);
  BOTH(cudaGraphAddMemFreeNode, cuGraphAddMemFreeNode, out(), graph(), nullptr, none,
       Added(allocation_node()).parameters.alloc.dptr);
  BOTH(cudaGraphAddNode, cuGraphAddNode, out(), graph(), nullptr, nullptr, none, keep(host_node()));
  BOTH(cudaGraphNodeSetParams, cuGraphNodeSetParams, node(host_node()), keep(host_node()));
  BOTH_AFTER(const Added added(host_node()), cudaGraphExecNodeSetParams, cuGraphExecNodeSetParams, added.instantiate(),
             added.node, keep(host_node()));
  BOTH_AFTER(const Added added(kernel_node()), cudaGraphNodeSetEnabled, cuGraphNodeSetEnabled, added.instantiate(),
             added.node, 0);
  BOTH_AFTER(const Added added(kernel_node()), cudaGraphNodeGetEnabled, cuGraphNodeGetEnabled, added.instantiate(),
             added.node, out());
  BOTH(cudaGraphKernelNodeGetParams, cuGraphKernelNodeGetParams, node(kernel_node()), out());
  BOTH(cudaGraphKernelNodeSetAttribute, cuGraphKernelNodeSetAttribute, node(kernel_node()), cudaLaunchAttributePriority,
       out());
  BOTH(cudaGraphKernelNodeGetAttribute, cuGraphKernelNodeGetAttribute, node(kernel_node()), cudaLaunchAttributePriority,
       out());
  BOTH(cudaGraphKernelNodeCopyAttributes, cuGraphKernelNodeCopyAttributes, node(kernel_node()), node(kernel_node()));
  BOTH(cudaGraphMemcpyNodeGetParams, cuGraphMemcpyNodeGetParams, node(copy_node()), out());
  BOTH(cudaGraphMemsetNodeGetParams, cuGraphMemsetNodeGetParams, node(fill_node()), out());
  BOTH(cudaGraphHostNodeGetParams, cuGraphHostNodeGetParams, node(host_node()), out());
  BOTH(cudaGraphChildGraphNodeGetGraph, cuGraphChildGraphNodeGetGraph, node(child_node()), out());
  BOTH(cudaGraphEventRecordNodeGetEvent, cuGraphEventRecordNodeGetEvent, node(record_node()), out());
  BOTH(cudaGraphEventWaitNodeGetEvent, cuGraphEventWaitNodeGetEvent, node(wait_node()), out());
  BOTH(cudaGraphMemAllocNodeGetParams, cuGraphMemAllocNodeGetParams, node(allocation_node()), out());
  BOTH(cudaGraphMemFreeNodeGetParams, cuGraphMemFreeNodeGetParams,
       node(free_node(Added(allocation_node()).parameters.alloc.dptr)), out());
}

// Two nodes, and perhaps an edge.
struct Pair {
  explicit Pair(bool is_joined) : second(empty_node(), first.owner, std::vector(is_joined ? 1 : 0, first.node)) {}

  Added first{empty_node()};
  Added second;
};

void graphs() {
  BOTH(cudaGraphCreate, cuGraphCreate, out(), 0);
  BOTH(cudaGraphDestroy, cuGraphDestroy, graph());
  BOTH(cudaGraphClone, cuGraphClone, out(), graph());
  BOTH_AFTER(const Added added(empty_node()), cudaGraphNodeFindInClone, cuGraphNodeFindInClone, out(), added.node,
             result_of(cudaGraphClone, added.owner));
  BOTH(cudaGraphDestroyNode, cuGraphDestroyNode, node());
  BOTH(cudaGraphNodeGetType, cuGraphNodeGetType, node(), out());
  BOTH(cudaGraphGetNodes, cuGraphGetNodes, Pair(true).first.owner, out(), keep<size_t>(4));
  BOTH(cudaGraphGetRootNodes, cuGraphGetRootNodes, Pair(true).first.owner, out(), keep<size_t>(4));
  BOTH(cudaGraphGetEdges, cuGraphGetEdges, Pair(true).first.owner, out(), out(), out(), keep<size_t>(4));
  BOTH(cudaGraphNodeGetDependencies, cuGraphNodeGetDependencies, Pair(true).second.node, out(), out(), keep<size_t>(4));
  BOTH(cudaGraphNodeGetDependentNodes, cuGraphNodeGetDependentNodes, Pair(true).first.node, out(), out(),
       keep<size_t>(4));
  BOTH_AFTER(const Pair pair(false), cudaGraphAddDependencies, cuGraphAddDependencies, pair.first.owner,
             keep(pair.first.node), keep(pair.second.node), out(), 1);
  BOTH_AFTER(const Pair pair(true), cudaGraphRemoveDependencies, cuGraphRemoveDependencies, pair.first.owner,
             keep(pair.first.node), keep(pair.second.node), out(), 1);
  BOTH(cudaGraphDebugDotPrint, cuGraphDebugDotPrint, graph(), text_file(), 0);
  CALL(cudaGraphInstantiate, out(), Added(kernel_node()).owner, 0);
  BOTH(cudaGraphInstantiateWithFlags, cuGraphInstantiateWithFlags, out(), Added(kernel_node()).owner, 0);
  BOTH(cudaGraphInstantiateWithParams, cuGraphInstantiateWithParams, out(), Added(kernel_node()).owner, out());
  BOTH(cudaGraphExecGetFlags, cuGraphExecGetFlags, executable(), out());
  BOTH(cudaGraphExecDestroy, cuGraphExecDestroy, executable());
  BOTH(cudaGraphExecUpdate, cuGraphExecUpdate, executable(), Added(kernel_node()).owner, out());
  BOTH(cudaGraphUpload, cuGraphUpload, executable(), stream());
  BOTH(cudaGraphLaunch, cuGraphLaunch, executable(), stream());
  CALL(cudaGraphConditionalHandleCreate, out(), graph(), 0, 0);
  CALL(cuGraphConditionalHandleCreate, out(), graph(), context(), 0, 0);
  BOTH(cudaDeviceGraphMemTrim, cuDeviceGraphMemTrim, 0);
  BOTH(cudaDeviceGetGraphMemAttribute, cuDeviceGetGraphMemAttribute, 0, cudaGraphMemAttrUsedMemHigh, out());
  BOTH(cudaDeviceSetGraphMemAttribute, cuDeviceSetGraphMemAttribute, 0, cudaGraphMemAttrUsedMemHigh, out());
  BOTH(cudaUserObjectCreate, cuUserObjectCreate, out(), nullptr, do_nothing, 1, cudaUserObjectNoDestructorSync);
  BOTH(cudaUserObjectRetain, cuUserObjectRetain, user_object(), 1);
  BOTH(cudaUserObjectRelease, cuUserObjectRelease, user_object(), 1);
  BOTH(cudaGraphRetainUserObject, cuGraphRetainUserObject, graph(), user_object(), 1, 0);
  BOTH_AFTER(cudaGraph_t owner = graph(); cudaUserObject_t object = user_object();
             cudaGraphRetainUserObject(owner, object, 1, 0), cudaGraphReleaseUserObject, cuGraphReleaseUserObject,
             owner, object, 1);
}

const bool are_registered = []() noexcept {
  for (const auto group :
       {devices, allocations, pools, mappings, copies, images, streams, kernels, modules, nodes, graphs})
    group();
  return true;
}();

}  // namespace
}  // namespace questions
