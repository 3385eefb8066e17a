// Entry points for launching kernels, and for their attributes and occupancy.
#include "arguments.h"

#include <array>
#include <utility>

#include "launch_attributes.h"
#include "runtime/modules/occupancy.h"
#include "runtime/modules/registry.h"
#include "unasked_errors.h"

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
thread_local bool is_result_dropped = false;  // of the next launch

std::shared_ptr<Function> function_of(const void* kernel) { return Registry::get().function(kernel); }

std::shared_ptr<Function> function_on_usable_device(const void* kernel) {
  require_no_fault();
  return function_of(kernel);
}

void launch(const cudaLaunchConfig_t& configuration, const void* kernel, void** arguments) {
  const bool is_unseen = std::exchange(is_result_dropped, false);
  try {
    issue_launch(configuration, [&](Stream&, const LaunchShape& shape) { return launch_of(kernel, shape, arguments); });
  } catch (const CudaError& error) {
    // The other causes have been reported.
    const cudaError_t code = error.code();
    if (is_unseen && (code == cudaErrorInvalidValue || code == cudaErrorInvalidConfiguration ||
                      code == cudaErrorLaunchOutOfResources || code == cudaErrorInvalidClusterSize))
      note_failed_launch(error, function_of(kernel)->name());
    throw;
  }
}

}  // namespace

DRYWARP_EXPORT unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t dynamic_shared, cudaStream_t stream) {
  return call_from_anywhere([&] {
    if (configuration_count == configurations.size()) refuse("launches nest too deeply in each other's arguments");
    configurations[configuration_count++] = {grid, block, dynamic_shared, stream};
  });
}

DRYWARP_EXPORT cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* dynamic_shared,
                                                      cudaStream_t* stream) {
  return call_from_anywhere([&] {
    require(configuration_count != 0, cudaErrorMissingConfiguration);
    const Configuration& top = configurations[--configuration_count];
    *grid = top.grid;
    *block = top.block;
    *dynamic_shared = top.dynamic_shared;
    *stream = top.stream;
    is_result_dropped = true;
  });
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t dynamic_shared,
                             cudaStream_t stream) {
  return call([&] { launch({grid, block, dynamic_shared, stream}, kernel, arguments); });
}

// A cudaKernel_t is accepted wherever a kernel's host address is.
DRYWARP_EXPORT [[gnu::alias("cudaLaunchKernel")]] decltype(cudaLaunchKernel) __cudaLaunchKernel;

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                        size_t dynamic_shared, cudaStream_t stream) {
  cudaLaunchAttribute cooperative{.id = cudaLaunchAttributeCooperative, .val = {.cooperative = 1}};
  return call([&] { launch({grid, block, dynamic_shared, stream, &cooperative, 1}, kernel, arguments); });
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* configuration, const void* kernel, void** arguments) {
  return call([&] { launch(at(configuration), kernel, arguments); });
}

cudaError_t cudaGetKernel(cudaKernel_t* handle, const void* kernel) {
  return call_from_anywhere([&] { at(handle) = Handle{function_of(kernel).get()}; });
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t* handle, const void* kernel) {
  return call([&] { store_if_wanted(handle, Handle{function_on_usable_device(kernel).get()}); });
}

cudaError_t cudaFuncGetName(const char** name, const void* kernel) {
  return call_from_anywhere([&] { at(name) = function_of(kernel)->name().c_str(); });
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
  return call([&] {
    require(kernel != nullptr, cudaErrorInvalidResourceHandle);
    function_of(kernel)->module().load_when_idle(Runtime::get().device(device));
    function_of(kernel)->set_attribute(Runtime::get().device(device), attribute, value);
  });
}

cudaError_t cudaFuncSetCacheConfig(const void* kernel, cudaFuncCache preference) {
  return call([&] { function_of(kernel)->set_cache_preference(usable_device(), preference); });
}

cudaError_t cudaFuncSetSharedMemConfig(const void* kernel, cudaSharedMemConfig banks) {
  return call([&] { require(function_on_usable_device(kernel) && unsigned(banks) <= cudaSharedMemBankSizeEightByte); });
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
    at(size) = int(largest_cluster(*function_of(kernel), usable_device()));
  });
}

cudaError_t cudaOccupancyMaxActiveClusters(int* clusters, const void* kernel, const cudaLaunchConfig_t* configuration) {
  return call(
      [&] { at(clusters) = active_clusters(*function_of(kernel), usable_device(), shape_of(at(configuration))); });
}
