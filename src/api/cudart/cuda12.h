// The functions of CUDA 12's runtime that version 13 lacks, or that differ there. Each is exported under its own name
// with the suffix _cuda12, to which the loader's hooks lead a program of that version.
#pragma once

#include <driver_types.h>
#include <surface_types.h>
#include <texture_types.h>

cudaError_t cudaRuntimeGetVersion_cuda12(int* runtimeVersion);
cudaError_t cudaGetDriverEntryPoint_cuda12(const char* symbol, void** funcPtr, unsigned long long flags,
                                           enum cudaDriverEntryPointQueryResult* driverStatus);
cudaError_t cudaGetDeviceProperties_cuda12(void* prop, int device);
cudaError_t cudaGetDeviceProperties_v2_cuda12(void* prop, int device);
cudaError_t cudaPointerGetAttributes_cuda12(void* attributes, const void* ptr);
cudaError_t cudaSetDoubleForDevice_cuda12(double* d);
cudaError_t cudaSetDoubleForHost_cuda12(double* d);

cudaError_t cudaThreadExit_cuda12(void);
cudaError_t cudaThreadSynchronize_cuda12(void);
cudaError_t cudaThreadSetLimit_cuda12(enum cudaLimit limit, size_t value);
cudaError_t cudaThreadGetLimit_cuda12(size_t* value, enum cudaLimit limit);
cudaError_t cudaThreadSetCacheConfig_cuda12(enum cudaFuncCache cacheConfig);
cudaError_t cudaThreadGetCacheConfig_cuda12(enum cudaFuncCache* cacheConfig);

cudaError_t cudaMemAdvise_cuda12(const void* devPtr, size_t count, enum cudaMemoryAdvise advice, int device);
cudaError_t cudaMemPrefetchAsync_cuda12(const void* devPtr, size_t count, int dstDevice, cudaStream_t stream);
cudaError_t cudaMemcpyBatchAsync_cuda12(void** dsts, void** srcs, size_t* sizes, size_t count,
                                        struct cudaMemcpyAttributes* attrs, size_t* attrsIdxs, size_t numAttrs,
                                        size_t* failIdx, cudaStream_t stream);

cudaError_t cudaCreateTextureObject_cuda12(cudaTextureObject_t* texObject, const void* resDesc,
                                           const struct cudaTextureDesc* texDesc, const void* resViewDesc);
cudaError_t cudaCreateSurfaceObject_cuda12(cudaSurfaceObject_t* surfObject, const void* resDesc);
cudaError_t cudaGetTextureObjectResourceDesc_cuda12(void* resDesc, cudaTextureObject_t texObject);
cudaError_t cudaGetSurfaceObjectResourceDesc_cuda12(void* resDesc, cudaSurfaceObject_t surfObject);

cudaError_t cudaStreamGetCaptureInfo_cuda12(cudaStream_t stream, enum cudaStreamCaptureStatus* captureStatus,
                                            unsigned long long* id);
cudaError_t cudaStreamGetCaptureInfo_v2_cuda12(cudaStream_t stream, enum cudaStreamCaptureStatus* captureStatus,
                                               unsigned long long* id, cudaGraph_t* graph,
                                               const cudaGraphNode_t** dependencies, size_t* numDependencies);
cudaError_t cudaStreamUpdateCaptureDependencies_cuda12(cudaStream_t stream, cudaGraphNode_t* dependencies,
                                                       size_t numDependencies, unsigned flags);

cudaError_t cudaGraphAddNode_cuda12(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* dependencies,
                                    size_t numDependencies, struct cudaGraphNodeParams* nodeParams);
cudaError_t cudaGraphAddDependencies_cuda12(cudaGraph_t graph, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
                                            size_t numDependencies);
cudaError_t cudaGraphRemoveDependencies_cuda12(cudaGraph_t graph, const cudaGraphNode_t* from,
                                               const cudaGraphNode_t* to, size_t numDependencies);
cudaError_t cudaGraphGetEdges_cuda12(cudaGraph_t graph, cudaGraphNode_t* from, cudaGraphNode_t* to, size_t* numEdges);
cudaError_t cudaGraphNodeGetDependencies_cuda12(cudaGraphNode_t node, cudaGraphNode_t* dependencies,
                                                size_t* numDependencies);
cudaError_t cudaGraphNodeGetDependentNodes_cuda12(cudaGraphNode_t node, cudaGraphNode_t* dependentNodes,
                                                  size_t* numDependentNodes);
