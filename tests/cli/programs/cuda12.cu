// What a program built with CUDA 12 for sm_60 does differently. It prints each line at which something is wrong.
#include <cstdio>
#include <cstring>

#define CHECK(condition) ((condition) ? 0 : std::printf("line %d\n", __LINE__))
#define OK(call) CHECK((call) == cudaSuccess)

__global__ void sum_lanes(int* results) {
  int sum = threadIdx.x;
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down(sum, distance);
  const int first = __shfl(sum, 0), odd = __ballot(threadIdx.x & 1), any = __any(threadIdx.x == 5);
  const int neighbours = __shfl_xor(int(threadIdx.x), 1) + __shfl_up(int(threadIdx.x), 1), all = __all(threadIdx.x);
  if (threadIdx.x == 9) results[0] = first, results[1] = odd, results[2] = any, results[3] = neighbours + all;
}

__global__ void fetch(cudaTextureObject_t texture, int* result) { *result = tex1Dfetch<int>(texture, 1); }

// Shows whether a call writes past a structure that has grown since.
template <class Structure>
struct Guarded {
  Structure value;
  unsigned char guard[128];

  Guarded() {
    std::memset(&value, 0x5a, sizeof value);
    std::memset(guard, 0x5a, sizeof guard);
  }
  ~Guarded() {
    for (const unsigned char byte : guard) CHECK(byte == 0x5a);
  }
};

int attribute(cudaDeviceAttr which) {
  int value = -1;
  OK(cudaDeviceGetAttribute(&value, which, 0));
  return value;
}

void properties() {
  Guarded<cudaDeviceProp> guarded;
  const cudaDeviceProp& card = guarded.value;
  OK(cudaGetDeviceProperties(&guarded.value, 0));
#define SAME(field, name) CHECK(size_t(card.field) == size_t(attribute(cudaDevAttr##name)))
  SAME(maxGridSize[2], MaxGridDimZ), SAME(clockRate, ClockRate), SAME(totalConstMem, TotalConstantMemory);
  SAME(major, ComputeCapabilityMajor), SAME(deviceOverlap, GpuOverlap), SAME(multiProcessorCount, MultiProcessorCount);
  SAME(kernelExecTimeoutEnabled, KernelExecTimeout), SAME(canMapHostMemory, CanMapHostMemory);
  SAME(computeMode, ComputeMode), SAME(maxTexture1D, MaxTexture1DWidth), SAME(surfaceAlignment, SurfaceAlignment);
  SAME(maxTexture1DLinear, MaxTexture1DLinearWidth), SAME(maxTexture2D[1], MaxTexture2DHeight);
  SAME(memoryClockRate, MemoryClockRate), SAME(memoryBusWidth, GlobalMemoryBusWidth), SAME(l2CacheSize, L2CacheSize);
  SAME(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor), SAME(cooperativeLaunch, CooperativeLaunch);
  SAME(singleToDoublePrecisionPerfRatio, SingleToDoublePrecisionPerfRatio);
  SAME(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin), SAME(clusterLaunch, ClusterLaunch);
  SAME(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock), SAME(memoryPoolsSupported, MemoryPoolsSupported);
  int version = 0;
  OK(cudaRuntimeGetVersion(&version));
  CHECK(version / 1000 == 12 && card.clockRate > 0);
}

void memory(int* results) {
  Guarded<cudaPointerAttributes> pointer;
  OK(cudaPointerGetAttributes(&pointer.value, results));
  CHECK(pointer.value.type == cudaMemoryTypeManaged && pointer.value.hostPointer == results);
  int location = 7;
  for (const int device : {0, cudaCpuDeviceId}) {
    OK(cudaMemAdvise(results, 16, cudaMemAdviseSetPreferredLocation, device));
    OK(cudaMemRangeGetAttribute(&location, sizeof location, cudaMemRangeAttributePreferredLocation, results, 16));
    CHECK(location == device);
    OK(cudaMemPrefetchAsync(results, 16, device));
    OK(cudaMemRangeGetAttribute(&location, sizeof location, cudaMemRangeAttributeLastPrefetchLocation, results, 16));
    CHECK(location == device);
  }
  OK(cudaMemPrefetchAsync_v2(results, 16, {cudaMemLocationTypeDevice, 0}, 0));
}

void texture(int* results) {
  int* texels = nullptr;
  OK(cudaMalloc(&texels, 16));
  OK(cudaMemset(texels, 1, 16));
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {texels, cudaCreateChannelDesc<int>(), 16};
  const cudaTextureDesc sampling{};
  cudaTextureObject_t object = 0;
  OK(cudaCreateTextureObject(&object, &resource, &sampling, nullptr));
  fetch<<<1, 1>>>(object, results);
  OK(cudaDeviceSynchronize());
  CHECK(*results == 0x01010101);
  Guarded<cudaResourceDesc> described;
  OK(cudaGetTextureObjectResourceDesc(&described.value, object));
  CHECK(described.value.res.linear.sizeInBytes == 16);
  OK(cudaDestroyTextureObject(object));
  OK(cudaFree(texels));
}

void graph() {
  cudaStream_t stream = nullptr;
  cudaGraph_t captured = nullptr;
  cudaStreamCaptureStatus status{};
  cudaGraphNode_t first = nullptr, second = nullptr, from = nullptr, to = nullptr;
  const cudaGraphNode_t* frontier = nullptr;
  size_t count = 9;
  cudaGraphNodeParams empty{cudaGraphNodeTypeEmpty};
  OK(cudaStreamCreate(&stream));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cudaStreamGetCaptureInfo(stream, &status, nullptr, &captured));
  OK(cudaGraphAddNode(&first, captured, nullptr, 0, &empty));
  OK(cudaStreamUpdateCaptureDependencies(stream, &first, 1));
  OK(cudaStreamGetCaptureInfo(stream, &status, nullptr, nullptr, &frontier, &count));
  CHECK(count == 1 && *frontier == first);
  OK(cudaStreamEndCapture(stream, &captured));

  OK(cudaGraphAddNode(&second, captured, &first, 1, &empty));
  OK(cudaGraphRemoveDependencies(captured, &first, &second, 1));
  OK(cudaGraphAddDependencies(captured, &second, &first, 1));
  OK(cudaGraphGetEdges(captured, &from, &to, &count));
  CHECK(count == 1 && from == second && to == first);
  OK(cudaGraphNodeGetDependencies(first, &to, &count));
  OK(cudaGraphNodeGetDependentNodes(second, &from, &count));
  CHECK(from == first && to == second);
}

int main(int count, char**) {
  int* results = nullptr;
  OK(cudaMallocManaged(&results, 16));
  if (count > 1) return cudaMemAdvise(results, 16, cudaMemAdviseSetPreferredLocation, 9) == cudaSuccess;
  sum_lanes<<<1, 32>>>(results);
  OK(cudaThreadSynchronize());
  CHECK(results[0] == 496 && results[1] == int(0xaaaaaaaa) && results[2] == 1 && results[3] == 16);
  properties();
  memory(results);
  texture(results);
  graph();
  OK(cudaFree(results));
  std::puts("done");
}
