// Functions for launching kernels, and for their attributes and occupancy. A CUkernel is its own CUfunction.
#include "call.h"

#include "../cudart/launch_attributes.h"
#include "runtime/modules/occupancy.h"
#include "runtime/modules/registry.h"

using namespace drywarp::api;
using namespace drywarp::api::driver;

namespace {

std::shared_ptr<Function> kernel_of(const void* handle) { return Registry::get().function(handle); }

// For the functions to which a null handle is a bad value like any other.
std::shared_ptr<Function> given_kernel(const void* handle) {
  require(handle != nullptr);
  return kernel_of(handle);
}

// That of its module's context; a library's kernel is on all.
Device& device_for(const Function& function) {
  const Context* owner = Contexts::get().owner_of(&function.module());
  Device& device = owner != nullptr ? owner->device : Runtime::get().current_device();
  device.require_usable();
  return device;
}

cudaLaunchConfig_t runtime_configuration(const CUlaunchConfig& given) {
  return {{given.gridDimX, given.gridDimY, given.gridDimZ},
          {given.blockDimX, given.blockDimY, given.blockDimZ},
          given.sharedMemBytes,
          given.hStream,
          as<cudaLaunchAttribute*>(given.attrs),
          given.numAttrs};
}

// The stream decides the device, so a context need not be current.
void launch_kernel(CUfunction handle, const cudaLaunchConfig_t& configuration, void** arguments, void** extra) {
  issue_launch(configuration, [&](Stream& stream, const LaunchShape& shape) {
    const std::shared_ptr<Function> function = kernel_of(handle);
    const Context* owner = Contexts::get().owner_of(&function->module());
    if (owner != nullptr && owner != &context_of_stream(configuration.stream))
      fail(cudaErrorInvalidResourceHandle, {"the kernel's module belongs to another context than the stream"});
    KernelLaunch launch = plan_launch(*function, stream.device(), shape);
    set_arguments(launch, arguments, extra);
    return launch;
  });
}

int attribute_of(Function& function, const Device& device, CUfunction_attribute attribute) {
  require(unsigned(attribute) < CU_FUNC_ATTRIBUTE_MAX);
  const cudaFuncAttributes all = function.attributes(device);
  const std::array<int, CU_FUNC_ATTRIBUTE_MAX> by_number{all.maxThreadsPerBlock,
                                                         int(all.sharedSizeBytes),
                                                         int(all.constSizeBytes),
                                                         int(all.localSizeBytes),
                                                         all.numRegs,
                                                         all.ptxVersion,
                                                         all.binaryVersion,
                                                         all.cacheModeCA,
                                                         all.maxDynamicSharedSizeBytes,
                                                         all.preferredShmemCarveout,
                                                         all.clusterDimMustBeSet,
                                                         all.requiredClusterWidth,
                                                         all.requiredClusterHeight,
                                                         all.requiredClusterDepth,
                                                         all.nonPortableClusterSizeAllowed,
                                                         all.clusterSchedulingPolicyPreference};
  return by_number[attribute];
}

}  // namespace

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned dynamic_shared, CUstream stream, void** arguments,
                        void** extra) {
  const CUlaunchConfig configuration{grid_x, grid_y, grid_z, block_x, block_y, block_z, dynamic_shared, stream};
  return cuLaunchKernelEx(&configuration, function, arguments, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned dynamic_shared,
                                   CUstream stream, void** arguments) {
  CUlaunchAttribute cooperative{.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value = {.cooperative = 1}};
  const CUlaunchConfig configuration{grid_x,  grid_y,         grid_z, block_x,      block_y,
                                     block_z, dynamic_shared, stream, &cooperative, 1};
  return cuLaunchKernelEx(&configuration, function, arguments, nullptr);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* configuration, CUfunction function, void** arguments, void** extra) {
  return answer([&] { launch_kernel(function, runtime_configuration(at(configuration)), arguments, extra); });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction handle) {
  return answer([&] { at(value) = attribute_of(*kernel_of(handle), device_for(*kernel_of(handle)), attribute); });
}

CUresult cuKernelGetAttribute(int* value, CUfunction_attribute attribute, CUkernel kernel, CUdevice device) {
  return answer([&] { at(value) = attribute_of(*kernel_of(kernel), device_of(device), attribute); });
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  return answer(
      [&] { kernel_of(handle)->set_attribute(device_for(*kernel_of(handle)), cudaFuncAttribute(attribute), value); });
}

// Only cuLaunchGrid would use the shape. PyCUDA sets it before each launch, and then gives it to cuLaunchKernel.
CUresult cuFuncSetBlockShape(CUfunction handle, int x, int y, int z) {
  return answer([&] {
    const int64_t most = device_for(*kernel_of(handle)).card()[cudaDevAttrMaxThreadsPerBlock];
    require(std::min({x, y, z}) > 0 && std::max({x, y, z}) <= most && int64_t{x} * y * z <= most);
  });
}

CUresult cuFuncSetCacheConfig(CUfunction handle, CUfunc_cache preference) {
  return answer(
      [&] { kernel_of(handle)->set_cache_preference(device_for(*kernel_of(handle)), cudaFuncCache(preference)); });
}

CUresult cuKernelGetName(const char** name, CUkernel kernel) {
  return answer([&] { at(name) = given_kernel(kernel)->name().c_str(); });
}

CUresult cuFuncGetName(const char** name, CUfunction function) {
  return answer([&] {
    require_no_fault();
    at(name) = given_kernel(function)->name().c_str();
  });
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice device) {
  return answer_by(cudaKernelSetAttributeForDevice, kernel, attribute, value, device);
}

CUresult cuKernelSetCacheConfig(CUkernel kernel, CUfunc_cache preference, CUdevice device) {
  return answer([&] {
    kernel_of(kernel)->module().load_when_idle(device_of(device));
    kernel_of(kernel)->set_cache_preference(device_of(device), cudaFuncCache(preference));
  });
}

// Programs count the parameters by asking until it fails.
CUresult cuFuncGetParamInfo(CUfunction kernel, size_t index, size_t* offset, size_t* size) {
  return answer([&] {
    const auto& parameters = given_kernel(kernel)->prepare(device_for(*given_kernel(kernel))).signature->parameters;
    if (index >= parameters.size()) return cudaErrorInvalidValue;
    at(offset) = parameters[index].frame_offset;
    store_if_wanted(size, parameters[index].size);
    return cudaSuccess;
  });
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t* offset, size_t* size) {
  const CUresult status = answer([&] { given_kernel(kernel)->module().load_when_idle(usable_device()); });
  return status != CUDA_SUCCESS ? status : cuFuncGetParamInfo(Handle{kernel}, index, offset, size);
}

CUresult cuFuncGetModule(CUmodule* module, CUfunction function) {
  return answer([&] {
    require_no_fault();
    at(module) = Handle{&given_kernel(function)->module()};
  });
}

CUresult cuKernelGetLibrary(CUlibrary* library, CUkernel kernel) {
  return answer([&] { at(library) = Handle{&kernel_of(kernel)->module()}; });
}

CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
  return answer([&] {
    kernel_of(kernel)->module().load_when_idle(usable_device());
    at(function) = Handle{kernel_of(kernel).get()};
  });
}

CUresult cuFuncLoad(CUfunction handle) {
  return answer([&] { kernel_of(handle)->prepare(device_for(*kernel_of(handle))); });
}

// No launch ever waits for another because its kernel has to be loaded.
CUresult cuFuncIsLoaded(CUfunctionLoadingState* state, CUfunction function) {
  return answer([&] {
    device_for(*kernel_of(function));
    at(state) = CU_FUNCTION_LOADING_STATE_LOADED;
  });
}

// The largest of the blocks that put the most threads on a multiprocessor.
CUresult cuOccupancyMaxPotentialBlockSizeWithFlags(int* grid_size, int* block_size, CUfunction handle,
                                                   CUoccupancyB2DSize shared_for_block, size_t dynamic_shared,
                                                   int limit, unsigned flags) {
  return answer([&] {
    require(grid_size != nullptr && block_size != nullptr && limit >= 0 &&
            flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
    const std::shared_ptr<Function> function = kernel_of(handle);
    const Device& device = usable_device();
    const int most = std::min(function->attributes(device).maxThreadsPerBlock, limit != 0 ? limit : INT_MAX);
    constexpr int warp = drywarp::isa::warp_size;
    int best_blocks = 0;
    int best_threads = 0;
    for (int threads = most; threads > 0; threads = (threads - 1) / warp * warp) {
      const size_t shared = shared_for_block != nullptr ? shared_for_block(threads) : dynamic_shared;
      const int blocks = active_blocks(*function, device, threads, shared);
      if (blocks * threads > best_blocks * best_threads)
        std::tie(best_blocks, best_threads) = std::pair(blocks, threads);
    }
    *grid_size = best_blocks * device.card()[cudaDevAttrMultiProcessorCount];
    *block_size = best_threads;
  });
}

CUresult cuOccupancyMaxPotentialBlockSize(int* grid_size, int* block_size, CUfunction function,
                                          CUoccupancyB2DSize shared_for_block, size_t dynamic_shared, int limit) {
  return cuOccupancyMaxPotentialBlockSizeWithFlags(grid_size, block_size, function, shared_for_block, dynamic_shared,
                                                   limit, CU_OCCUPANCY_DEFAULT);
}

CUresult cuOccupancyMaxPotentialClusterSize(int* size, CUfunction function, const CUlaunchConfig* given) {
  return answer([&] {
    require(given != nullptr);
    at(size) = int(largest_cluster(*given_kernel(function), device_for(*given_kernel(function))));
  });
}

CUresult cuOccupancyMaxActiveClusters(int* clusters, CUfunction function, const CUlaunchConfig* given) {
  return answer([&] {
    const std::shared_ptr<Function> kernel = given_kernel(function);
    at(clusters) = active_clusters(*kernel, device_for(*kernel), shape_of(runtime_configuration(at(given))));
  });
}
