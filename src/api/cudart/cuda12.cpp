// CUDA 12's functions in terms of version 13's.
#include "per_thread.h"

#include <array>
#include <cstring>

#include "runtime/device/properties.h"

#pragma GCC visibility push(default)
extern "C" {
#include "cuda12.h"
}
#pragma GCC visibility pop

using namespace drywarp::api;

namespace {

constexpr int last_version = 12090;
// These structures have grown since.
constexpr size_t pointer_attributes_size = offsetof(cudaPointerAttributes, reserved);
constexpr size_t resource_size = offsetof(cudaResourceDesc, res) + sizeof(cudaResourceDesc{}.res.pitch2D);
constexpr size_t properties_size = 1032;

// CUDA 12's cudaDeviceProp has the same fields in the same order, and eight more among them.
class OldProperties {
 public:
  explicit OldProperties(const DeviceDescription& card) : current_(properties_of(card)) {
    copy(current_.name, current_.maxGridSize);
    add(card[cudaDevAttrClockRate]);
    copy(current_.totalConstMem, current_.texturePitchAlignment);
    add(card[cudaDevAttrGpuOverlap]);
    add(current_.multiProcessorCount);
    add(card[cudaDevAttrKernelExecTimeout]);
    copy(current_.integrated, current_.canMapHostMemory);
    add(card[cudaDevAttrComputeMode]);
    copy(current_.maxTexture1D, current_.maxTexture1DMipmap);
    add(card[cudaDevAttrMaxTexture1DLinearWidth]);
    copy(current_.maxTexture2D, current_.maxSurfaceCubemapLayered);
    copy(current_.surfaceAlignment, current_.unifiedAddressing);
    add(card[cudaDevAttrMemoryClockRate]);
    copy(current_.memoryBusWidth, current_.localL1CacheSupported);
    copy(current_.sharedMemPerMultiprocessor, current_.hostNativeAtomicSupported);
    add(card[cudaDevAttrSingleToDoublePrecisionPerfRatio]);
    copy(current_.pageableMemoryAccess, current_.cooperativeLaunch);
    add(0);  // cooperativeMultiDeviceLaunch
    copy(current_.sharedMemPerBlockOptin, current_.reservedSharedMemPerBlock);
    first_size_ = size_;
    copy(current_.hostRegisterSupported, current_.unifiedFunctionPointers);
  }

  // The function without a suffix still fills the shorter structure of CUDA 11.
  void store(void* to, bool is_whole) const {
    require(to != nullptr);
    std::memcpy(to, bytes_.data(), is_whole ? bytes_.size() : first_size_);
  }

 private:
  // A run of neighbouring fields; one that holds a size_t starts with it.
  template <class First, class Last>
  void copy(const First& first, const Last& last) {
    const auto* start = reinterpret_cast<const char*>(&first);
    const auto size = size_t(reinterpret_cast<const char*>(&last) + sizeof last - start);
    size_ = round_up(size_, alignof(First));
    std::memcpy(&bytes_[size_], start, size);
    size_ += size;
  }

  void add(const int& value) { copy(value, value); }

  cudaDeviceProp current_;
  std::array<char, properties_size> bytes_{};
  size_t size_ = 0;
  size_t first_size_ = 0;
};

cudaMemLocation location_of(int device) {
  return device == cudaCpuDeviceId ? cudaMemLocation{cudaMemLocationTypeHost}
                                   : cudaMemLocation{cudaMemLocationTypeDevice, device};
}

// Calls a function that fills a structure, of which the program has only the first `size` bytes.
template <class Structure, class Argument>
cudaError_t fill_start(cudaError_t (*function)(Structure*, Argument), void* to, size_t size, Argument argument) {
  Structure whole{};
  const cudaError_t status = function(to != nullptr ? &whole : nullptr, argument);
  if (status == cudaSuccess && to != nullptr) std::memcpy(to, &whole, size);
  return status;
}

const cudaResourceDesc* widen(const void* resource, cudaResourceDesc&& whole = {}) {
  return resource != nullptr ? static_cast<cudaResourceDesc*>(std::memcpy(&whole, resource, resource_size)) : nullptr;
}

}  // namespace

cudaError_t cudaRuntimeGetVersion_cuda12(int* version) {
  return call_from_anywhere([&] { at(version) = last_version; });
}

cudaError_t cudaGetDriverEntryPoint_cuda12(const char* function, void** entry, unsigned long long flags,
                                           cudaDriverEntryPointQueryResult* outcome) {
  return cudaGetDriverEntryPointByVersion(function, entry, last_version, flags, outcome);
}

cudaError_t cudaGetDeviceProperties_cuda12(void* properties, int device) {
  return call_from_anywhere([&] { OldProperties(Runtime::get().device(device).card()).store(properties, false); });
}

cudaError_t cudaGetDeviceProperties_v2_cuda12(void* properties, int device) {
  return call_from_anywhere([&] { OldProperties(Runtime::get().device(device).card()).store(properties, true); });
}

cudaError_t cudaPointerGetAttributes_cuda12(void* attributes, const void* pointer) {
  return fill_start(cudaPointerGetAttributes, attributes, pointer_attributes_size, pointer);
}

// They convert only for cards without doubles.
cudaError_t cudaSetDoubleForDevice_cuda12(double* /*value*/) { return cudaSuccess; }
cudaError_t cudaSetDoubleForHost_cuda12(double* /*value*/) { return cudaSuccess; }

cudaError_t cudaThreadExit_cuda12() { return cudaDeviceReset(); }
cudaError_t cudaThreadSynchronize_cuda12() { return cudaDeviceSynchronize(); }
cudaError_t cudaThreadSetLimit_cuda12(cudaLimit limit, size_t value) { return cudaDeviceSetLimit(limit, value); }
cudaError_t cudaThreadGetLimit_cuda12(size_t* value, cudaLimit limit) { return cudaDeviceGetLimit(value, limit); }
cudaError_t cudaThreadSetCacheConfig_cuda12(cudaFuncCache choice) { return cudaDeviceSetCacheConfig(choice); }
cudaError_t cudaThreadGetCacheConfig_cuda12(cudaFuncCache* choice) { return cudaDeviceGetCacheConfig(choice); }

cudaError_t cudaMemAdvise_cuda12(const void* pointer, size_t size, cudaMemoryAdvise advice, int device) {
  return cudaMemAdvise(pointer, size, advice, location_of(device));
}

cudaError_t cudaMemPrefetchAsync_cuda12(const void* pointer, size_t size, int device, cudaStream_t stream) {
  return cudaMemPrefetchAsync(pointer, size, location_of(device), 0, stream);
}

cudaError_t cudaMemcpyBatchAsync_cuda12(void** to, void** from, size_t* sizes, size_t count,
                                        cudaMemcpyAttributes* attributes, size_t* first_copies, size_t attribute_count,
                                        size_t* failed_copy, cudaStream_t stream) {
  store_if_wanted(failed_copy, SIZE_MAX);  // none in particular
  return cudaMemcpyBatchAsync(to, from, sizes, count, attributes, first_copies, attribute_count, stream);
}

// A view is refused without being read.
cudaError_t cudaCreateTextureObject_cuda12(cudaTextureObject_t* texture, const void* resource,
                                           const cudaTextureDesc* sampling, const void* view) {
  return cudaCreateTextureObject(texture, widen(resource), sampling, static_cast<const cudaResourceViewDesc*>(view));
}

cudaError_t cudaCreateSurfaceObject_cuda12(cudaSurfaceObject_t* surface, const void* resource) {
  return cudaCreateSurfaceObject(surface, widen(resource));
}

cudaError_t cudaGetTextureObjectResourceDesc_cuda12(void* resource, cudaTextureObject_t texture) {
  return fill_start(cudaGetTextureObjectResourceDesc, resource, resource_size, texture);
}

cudaError_t cudaGetSurfaceObjectResourceDesc_cuda12(void* resource, cudaSurfaceObject_t surface) {
  return fill_start(cudaGetSurfaceObjectResourceDesc, resource, resource_size, surface);
}

cudaError_t cudaStreamGetCaptureInfo_cuda12(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                            unsigned long long* id) {
  return cudaStreamGetCaptureInfo(stream, status, id);
}

cudaError_t cudaStreamGetCaptureInfo_v2_cuda12(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                               unsigned long long* id, cudaGraph_t* graph,
                                               const cudaGraphNode_t** dependencies, size_t* count) {
  return cudaStreamGetCaptureInfo(stream, status, id, graph, dependencies, nullptr, count);
}

cudaError_t cudaStreamUpdateCaptureDependencies_cuda12(cudaStream_t stream, cudaGraphNode_t* dependencies, size_t count,
                                                       unsigned flags) {
  return cudaStreamUpdateCaptureDependencies(stream, dependencies, nullptr, count, flags);
}

cudaError_t cudaGraphAddNode_cuda12(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                    size_t count, cudaGraphNodeParams* given) {
  return cudaGraphAddNode(node, graph, after, nullptr, count, given);
}

cudaError_t cudaGraphAddDependencies_cuda12(cudaGraph_t graph, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
                                            size_t count) {
  return cudaGraphAddDependencies(graph, from, to, nullptr, count);
}

cudaError_t cudaGraphRemoveDependencies_cuda12(cudaGraph_t graph, const cudaGraphNode_t* from,
                                               const cudaGraphNode_t* to, size_t count) {
  return cudaGraphRemoveDependencies(graph, from, to, nullptr, count);
}

cudaError_t cudaGraphGetEdges_cuda12(cudaGraph_t graph, cudaGraphNode_t* from, cudaGraphNode_t* to, size_t* count) {
  return cudaGraphGetEdges(graph, from, to, nullptr, count);
}

cudaError_t cudaGraphNodeGetDependencies_cuda12(cudaGraphNode_t node, cudaGraphNode_t* nodes, size_t* count) {
  return cudaGraphNodeGetDependencies(node, nodes, nullptr, count);
}

cudaError_t cudaGraphNodeGetDependentNodes_cuda12(cudaGraphNode_t node, cudaGraphNode_t* nodes, size_t* count) {
  return cudaGraphNodeGetDependentNodes(node, nodes, nullptr, count);
}

#define RENAMED(name, suffix, count)                                                   \
  DRYWARP_EXPORT cudaError_t name##_##suffix##_cuda12(PARAMETERS_OF(name, count)) {    \
    static_assert(std::is_same_v<decltype(name##_##suffix##_cuda12), decltype(name)>); \
    return name(ARGUMENTS_OF(name, count));                                            \
  }
#define PER_THREAD(name, count) DEFINE_PER_THREAD_TWIN(name##_ptsz_cuda12, name##_cuda12, count)
#include "cuda12.def"
#undef RENAMED
#undef PER_THREAD
