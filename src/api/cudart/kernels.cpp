// Entry points for launching kernels, and for their attributes and occupancy.
#include "arguments.h"

#include <array>

#include "runtime/modules/occupancy.h"
#include "runtime/modules/registry.h"

using namespace drywarp::api;

namespace {

// What stands between <<< and >>>. An argument's expression may launch kernels too, so these form a stack. It is plain
// data, so that it lasts through the destruction of static objects.
struct Configuration {
  uint3 grid;
  uint3 block;
  size_t dynamic_shared;
  cudaStream_t stream;
};
thread_local std::array<Configuration, 64> configurations;
thread_local size_t configuration_count = 0;

std::shared_ptr<Function> function_of(const void* kernel) { return Registry::get().function(kernel); }

void launch(Stream& stream, const void* kernel, const LaunchShape& shape, void** arguments) try {
  stream.launch(launch_of(kernel, shape, arguments));
} catch (const CudaError& error) {
  stream.spoil_capture(error.code());
  throw;
}

}  // namespace

DRYWARP_EXPORT unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t dynamic_shared, cudaStream_t stream) {
  return call([&] {
    if (configuration_count == configurations.size()) refuse("launches nest too deeply in each other's arguments");
    configurations[configuration_count++] = {grid, block, dynamic_shared, stream};
  });
}

DRYWARP_EXPORT cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* dynamic_shared,
                                                      cudaStream_t* stream) {
  return call([&] {
    require(configuration_count != 0, cudaErrorMissingConfiguration);
    const Configuration& top = configurations[--configuration_count];
    *grid = top.grid;
    *block = top.block;
    *dynamic_shared = top.dynamic_shared;
    *stream = top.stream;
  });
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t dynamic_shared,
                             cudaStream_t stream) {
  return call([&] { launch(*stream_of(stream), kernel, shape_of(grid, block, dynamic_shared), arguments); });
}

// A cudaKernel_t is accepted wherever a kernel's host address is.
DRYWARP_EXPORT [[gnu::alias("cudaLaunchKernel")]] decltype(cudaLaunchKernel) __cudaLaunchKernel;

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                        size_t dynamic_shared, cudaStream_t stream) {
  return call([&] {
    LaunchShape shape = shape_of(grid, block, dynamic_shared);
    shape.cooperative = true;
    launch(*stream_of(stream), kernel, shape, arguments);
  });
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* configuration, const void* kernel, void** arguments) {
  return call([&] {
    const std::shared_ptr<Stream> stream = stream_of(at(configuration).stream);
    launch(*stream, kernel, shape_of(*configuration), arguments);
    record_launch_events(*stream, *configuration);
  });
}

cudaError_t cudaGetKernel(cudaKernel_t* handle, const void* kernel) {
  return call([&] { at(handle) = Handle{function_of(kernel).get()}; });
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t* handle, const void* kernel) {
  return call([&] { at(handle) = Handle{function_of(kernel).get()}; });
}

cudaError_t cudaFuncGetName(const char** name, const void* kernel) {
  return call([&] { at(name) = function_of(kernel)->name().c_str(); });
}

cudaError_t cudaFuncGetParamInfo(const void* kernel, size_t index, size_t* offset, size_t* size) {
  return call([&] {
    const auto& parameters = function_of(kernel)->prepare(usable_device()).signature->parameters;
    require(index < parameters.size());
    at(offset) = parameters[index].frame_offset;
    store_if_wanted(size, parameters[index].size);
  });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  return call([&] { at(attributes) = function_of(kernel)->attributes(usable_device()); });
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  return call([&] { function_of(kernel)->set_attribute(usable_device(), attribute, value); });
}

cudaError_t cudaKernelSetAttributeForDevice(cudaKernel_t kernel, cudaFuncAttribute attribute, int value, int device) {
  return call([&] { function_of(kernel)->set_attribute(Runtime::get().device(device), attribute, value); });
}

cudaError_t cudaFuncSetCacheConfig(const void* kernel, cudaFuncCache preference) {
  return call([&] { function_of(kernel)->set_cache_preference(usable_device(), preference); });
}

cudaError_t cudaFuncSetSharedMemConfig(const void* kernel, cudaSharedMemConfig banks) {
  return call([&] { require(function_of(kernel) && unsigned(banks) <= cudaSharedMemBankSizeEightByte); });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* kernel, int threads,
                                                                   size_t dynamic_shared, unsigned flags) {
  return call([&] {
    require((flags & ~unsigned{cudaOccupancyDisableCachingOverride}) == 0);
    at(blocks) = active_blocks(*function_of(kernel), usable_device(), threads, dynamic_shared);
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel, int threads,
                                                          size_t dynamic_shared) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernel, threads, dynamic_shared,
                                                                cudaOccupancyDefault);
}

cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(size_t* size, const void* kernel, int blocks, int threads) {
  return call([&] { at(size) = available_dynamic_shared(*function_of(kernel), usable_device(), blocks, threads); });
}

cudaError_t cudaOccupancyMaxPotentialClusterSize(int* size, const void* kernel,
                                                 const cudaLaunchConfig_t* configuration) {
  return call([&] {
    require(configuration != nullptr);
    const std::shared_ptr<Function> function = function_of(kernel);
    const auto required = function->required_cluster(usable_device());
    at(size) = int(required ? required->volume() : max_cluster_blocks(*function, usable_device()));
  });
}

cudaError_t cudaOccupancyMaxActiveClusters(int* clusters, const void* kernel, const cudaLaunchConfig_t* configuration) {
  return call(
      [&] { at(clusters) = active_clusters(*function_of(kernel), usable_device(), shape_of(at(configuration))); });
}
