// Turns the program's descriptions of work into the runtime's. Streams and graphs take the same ones.
#pragma once

#include "call.h"

namespace drywarp::api {

// All of these check what a card would check.

Copy linear_copy(void* to, const void* from, size_t size, cudaMemcpyKind direction);
Copy copy_to_symbol(const void* symbol, const void* from, size_t size, size_t offset, cudaMemcpyKind direction);
Copy copy_from_symbol(void* to, const void* symbol, size_t size, size_t offset, cudaMemcpyKind direction);
void require_array_direction(cudaMemcpyKind direction, bool to_array, bool from_array);
Copy copy_of(const cudaMemcpy3DParms& parameters);
Fill fill_of(const cudaMemsetParams& parameters);

LaunchShape shape_of(dim3 grid, dim3 block, size_t dynamic_shared);
// False for an attribute that is no part of the shape.
bool apply_attribute(LaunchShape& shape, cudaLaunchAttributeID attribute, const cudaLaunchAttributeValue& value);
LaunchShape shape_of(const cudaLaunchConfig_t& configuration);
// The arguments come one by one, or else packed into the buffer that `extra` describes.
void set_arguments(KernelLaunch& launch, void* const* arguments, void* const* extra);
KernelLaunch launch_of(const void* kernel, const LaunchShape& shape, void* const* arguments,
                       void* const* extra = nullptr);
// After the launch, for the attributes that name an event.
void record_launch_events(Stream& stream, const cudaLaunchConfig_t& configuration);

}  // namespace drywarp::api
