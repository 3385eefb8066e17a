// Every function whose arguments the log can name.
#pragma once

#define CUDA_ENABLE_DEPRECATED
#define __CUDA_API_VERSION_INTERNAL  // NOLINT(bugprone-reserved-identifier)
#include <cuda.h>
#undef __CUDA_API_VERSION_INTERNAL
#include <cuda_runtime_api.h>

#if __has_include(<cuda_profiler_api.h>)
#include <cuda_profiler_api.h>
#endif
#if __has_include(<cublas_v2.h>)
#include <cublasXt.h>
#include <cublas_v2.h>
#endif
#if __has_include(<cublasLt.h>)
#include <cublasLt.h>
#endif
#if __has_include(<cufftXt.h>)
#include <cufftXt.h>
#endif
#if __has_include(<curand.h>)
#include <curand.h>
#endif
#if __has_include(<cusparse.h>)
#include <cusparse.h>
#endif
#if __has_include(<cusolverDn.h>)
#include <cusolverDn.h>
#endif
#if __has_include(<cudnn.h>)
#include <cudnn.h>
#endif
#if __has_include(<nvJitLink.h>)
#include <nvJitLink.h>
#endif
#if __has_include(<nvrtc.h>)
#include <nvrtc.h>
#endif

#include "../cudart/cuda12.h"
#include "../libraries/nccl/nccl.h"

// What the compilers' own code calls. A parameter without a name is not shown.
CUresult cuProfilerStart();
CUresult cuProfilerStop();
void* __cudaRegisterFatBinary(void* fatCubin);
void __cudaRegisterFatBinaryEnd(void* module);
void __cudaUnregisterFatBinary(void* module);
void __cudaRegisterFunction(void* module, const void* hostFun, const char* deviceFun, const char*, int, void*, void*,
                            void*, void*, void*);
void __cudaRegisterVar(void* module, const void* hostVar, const void*, const char* deviceName, int, size_t size,
                       int constant, int);
void __cudaRegisterManagedVar(void* module, void* hostVarPtr, const void*, const char* deviceName, int, size_t size,
                              int, int);
char __cudaInitModule(void* module);
cudaError_t __cudaPushCallConfiguration(dim3 gridDim, dim3 blockDim, size_t sharedMem, cudaStream_t stream);
cudaError_t __cudaPopCallConfiguration(dim3* gridDim, dim3* blockDim, size_t* sharedMem, cudaStream_t* stream);
cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* func);
cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 gridDim, dim3 blockDim, void** args, size_t sharedMem,
                               cudaStream_t stream);
