#include "arguments.h"

#include "runtime/modules/registry.h"

namespace drywarp::api {
namespace {

void* symbol_part(const void* symbol, size_t size, size_t offset) {
  const Module::Variable variable = Registry::get().variable(symbol, usable_device());
  require(size == 0 || (offset <= variable.size && size <= variable.size - offset));
  return pointer_to(variable.address + offset);
}

void require_direction(cudaMemcpyKind given, cudaMemcpyKind usual) {
  require(given == usual || given == cudaMemcpyDeviceToDevice || given == cudaMemcpyDefault,
          cudaErrorInvalidMemcpyDirection);
}

Rows rows_of(const cudaPitchedPtr& memory, const cudaPos& position, const cudaExtent& extent) {
  const bool several_rows = extent.height > 1 || extent.depth > 1 || position.y != 0 || position.z != 0;
  require(!several_rows || extent.width <= memory.pitch, cudaErrorInvalidPitchValue);
  require(extent.depth <= 1 || extent.height <= memory.ysize, cudaErrorInvalidPitchValue);
  require(memory.pitch == 0 || (position.x <= memory.pitch && extent.width <= memory.pitch - position.x));
  require(memory.ysize == 0 || (position.y <= memory.ysize && extent.height <= memory.ysize - position.y));
  const size_t slice_pitch = memory.pitch * memory.ysize;
  return {address_of(memory.ptr) + position.x + position.y * memory.pitch + position.z * slice_pitch, memory.pitch,
          slice_pitch};
}

}  // namespace

Copy linear_copy(void* to, const void* from, size_t size, cudaMemcpyKind direction) {
  Copy copy{{address_of(to)}, {address_of(from)}, {size}};
  locate(copy, direction, Runtime::get().memory());
  return copy;
}

Copy copy_to_symbol(const void* symbol, const void* from, size_t size, size_t offset, cudaMemcpyKind direction) {
  void* to = symbol_part(symbol, size, offset);
  require_direction(direction, cudaMemcpyHostToDevice);
  return linear_copy(to, from, size, direction);
}

Copy copy_from_symbol(void* to, const void* symbol, size_t size, size_t offset, cudaMemcpyKind direction) {
  const void* from = symbol_part(symbol, size, offset);
  require_direction(direction, cudaMemcpyDeviceToHost);
  return linear_copy(to, from, size, direction);
}

void require_array_direction(cudaMemcpyKind direction, bool to_array, bool from_array) {
  if (to_array) require_direction(direction, cudaMemcpyHostToDevice);
  if (from_array) require_direction(direction, cudaMemcpyDeviceToHost);
}

Copy copy_of(const cudaMemcpy3DParms& parameters) {
  const auto to = parameters.dstArray != nullptr ? array_of(parameters.dstArray) : nullptr;
  const auto from = parameters.srcArray != nullptr ? array_of(parameters.srcArray) : nullptr;
  require_array_direction(parameters.kind, to != nullptr, from != nullptr);
  // With an array on either side, the width counts its texels.
  const size_t unit = to ? to->format().size() : from ? from->format().size() : 1;
  require((!from || from->format().size() == unit) && parameters.extent.width <= SIZE_MAX / unit);
  const cudaExtent extent{parameters.extent.width * unit, parameters.extent.height, parameters.extent.depth};
  Copy copy{.extent = {extent.width, extent.height, extent.depth},
            .description = std::make_shared<cudaMemcpy3DParms>(parameters)};
  const auto side = [&](const Array* array, const cudaPitchedPtr& memory, const cudaPos& position) {
    if (array == nullptr) return rows_of(memory, position, extent);
    require(memory.ptr == nullptr && position.x <= SIZE_MAX / unit);
    return array->rows({position.x * unit, position.y, position.z}, copy.extent);
  };
  copy.to = side(to.get(), parameters.dstPtr, parameters.dstPos);
  copy.from = side(from.get(), parameters.srcPtr, parameters.srcPos);
  locate(copy, parameters.kind, Runtime::get().memory());
  return copy;
}

Fill fill_of(const cudaMemsetParams& parameters) {
  const unsigned size = parameters.elementSize;
  require(size == 1 || size == 2 || size == 4);
  require(address_of(parameters.dst) % size == 0 && parameters.width <= SIZE_MAX / size);
  require(parameters.height <= 1 || (parameters.width * size <= parameters.pitch && parameters.pitch % size == 0));
  Fill fill{{address_of(parameters.dst), parameters.pitch},
            {parameters.width * size, parameters.height},
            parameters.value,
            size};
  locate(fill, Runtime::get().memory());
  return fill;
}

LaunchShape shape_of(dim3 grid, dim3 block, size_t dynamic_shared) {
  return {{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, dynamic_shared};
}

void set_arguments(KernelLaunch& launch, void* const* arguments, void* const* extra) {
  if (extra == nullptr) return runtime::set_arguments(launch, arguments);
  require(arguments == nullptr);
  enum Key : Address { end, buffer_pointer, buffer_size };
  const std::byte* buffer = nullptr;
  size_t size = 0;
  for (; address_of(extra[0]) != end; extra += 2) {
    require(address_of(extra[0]) <= buffer_size);
    if (address_of(extra[0]) == buffer_pointer) buffer = static_cast<const std::byte*>(extra[1]);
    if (address_of(extra[0]) == buffer_size) size = at(static_cast<const size_t*>(extra[1]));
  }
  require(size <= launch.parameters.size(), cudaErrorLaunchOutOfResources);
  require(size != 0 || launch.parameters.empty());
  std::ranges::copy(array_at(buffer, size), launch.parameters.begin());
}

KernelLaunch launch_of(const void* kernel, const LaunchShape& shape, void* const* arguments, void* const* extra) {
  Device& device = usable_device();
  KernelLaunch launch = plan_launch(*Registry::get().function(kernel), device, shape);
  set_arguments(launch, arguments, extra);
  return launch;
}

}  // namespace drywarp::api
