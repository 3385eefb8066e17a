// Entry points for stream-ordered allocation and its pools.
#include "call.h"

#include <unistd.h>

using namespace drywarp::api;

namespace {

std::shared_ptr<MemoryPool> pool_of(cudaMemPool_t handle) { return Runtime::get().pools.find(handle); }

// Several calls have no error of their own for an unknown device.
Device& device_or_invalid_value(int ordinal) {
  require(ordinal >= 0 && ordinal < Runtime::get().device_count());
  return Runtime::get().device(ordinal);
}

Device& device_at(const cudaMemLocation& location) {
  require(location.type != cudaMemLocationTypeInvalid);
  if (location.type != cudaMemLocationTypeDevice) refuse("memory pools on the host are not supported");
  return Runtime::get().device(location.id);
}

Device& device_at(const cudaMemLocation& location, cudaMemAllocationType type) {
  if (type == cudaMemAllocationTypeManaged) refuse("pools of managed memory are not supported");
  require(type == cudaMemAllocationTypePinned);
  require(location.type != cudaMemLocationTypeDevice || location.id < Runtime::get().device_count());
  return device_at(location);
}

// A graph can hold these calls, but in another stream they are as unsafe as cudaMalloc.
std::shared_ptr<Stream> allocating_stream_of(cudaStream_t handle) {
  std::shared_ptr<Stream> stream = stream_of(handle);
  if (!stream->is_being_captured()) Runtime::get().issue_order().require_no_capture();
  return stream;
}

void allocate(void** pointer, size_t size, MemoryPool& pool, Stream& stream) {
  at(pointer) = nullptr;
  if (size != 0) *pointer = pointer_to(pool.allocate(size, stream));
}

void set_current_pool(Device& device, cudaMemPool_t handle) {
  const std::shared_ptr<MemoryPool> pool = pool_of(handle);
  require(&pool->device() == &device);
  device.pools().set_current(pool);
}

// The reuse policies are ints, and the rest 64 bits wide.
bool is_int(cudaMemPoolAttr attribute) { return attribute < cudaMemPoolAttrReleaseThreshold; }

}  // namespace

cudaError_t cudaMallocAsync(void** pointer, size_t size, cudaStream_t handle) {
  return call([&] {
    const std::shared_ptr<Stream> stream = allocating_stream_of(handle);
    allocate(pointer, size, *stream->device().pools().current(), *stream);
  });
}

cudaError_t cudaMallocFromPoolAsync(void** pointer, size_t size, cudaMemPool_t pool, cudaStream_t stream) {
  return call([&] { allocate(pointer, size, *pool_of(pool), *allocating_stream_of(stream)); });
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t handle) {
  return call([&] {
    const std::shared_ptr<Stream> stream = allocating_stream_of(handle);
    if (pointer != nullptr) Runtime::get().free_in_order(address_of(pointer), *stream);
  });
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* handle, const cudaMemPoolProps* properties) {
  return call_outside_capture([&] {
    require(handle != nullptr && properties != nullptr);
    require(std::ranges::max(properties->reserved) == 0);
    if (properties->handleTypes == cudaMemHandleTypeFabric) refuse("fabric handles are not supported");
    require(unsigned(properties->handleTypes) <= cudaMemHandleTypePosixFileDescriptor);
    Device& device = device_at(properties->location, properties->allocType);
    const auto pool = std::make_shared<MemoryPool>(device, properties->maxSize);
    if (properties->handleTypes != cudaMemHandleTypeNone) {
      static std::atomic<uint32_t> count = 0;
      pool->sharing = MemoryPool::Sharing::exportable;
      pool->shared_id = uint64_t(getpid()) << 32 | ++count;
    }
    device.pools().add(pool);
    *handle = Handle{Runtime::get().pools.add(pool)};
  });
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t handle) {
  return call_outside_capture([&] {
    const std::shared_ptr<MemoryPool> pool = pool_of(handle);
    Device& device = pool->device();
    require(pool != device.pools().default_pool());
    if (pool == device.pools().current()) device.pools().set_current(device.pools().default_pool());
    Runtime::get().pools.remove(handle);
  });
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  return call([&] { at(pool) = Handle{Runtime::get().device(device).pools().default_pool().get()}; });
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
  return call([&] { at(pool) = Handle{device_or_invalid_value(device).pools().current().get()}; });
}

cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t pool) {
  return call_outside_capture([&] { set_current_pool(device_or_invalid_value(device), pool); });
}

cudaError_t cudaMemGetDefaultMemPool(cudaMemPool_t* pool, cudaMemLocation* location, cudaMemAllocationType type) {
  return call([&] { at(pool) = Handle{device_at(at(location), type).pools().default_pool().get()}; });
}

cudaError_t cudaMemGetMemPool(cudaMemPool_t* pool, cudaMemLocation* location, cudaMemAllocationType type) {
  return call([&] { at(pool) = Handle{device_at(at(location), type).pools().current().get()}; });
}

cudaError_t cudaMemSetMemPool(cudaMemLocation* location, cudaMemAllocationType type, cudaMemPool_t pool) {
  return call_outside_capture([&] { set_current_pool(device_at(at(location), type), pool); });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t bytes_to_keep) {
  return call_outside_capture([&] { pool_of(pool)->trim_to(bytes_to_keep); });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return call_outside_capture([&] {
    pool_of(pool)->set_attribute(
        attribute, is_int(attribute) ? at(static_cast<unsigned*>(value)) : at(static_cast<uint64_t*>(value)));
  });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return call_outside_capture([&] {
    const uint64_t answer = pool_of(pool)->attribute(attribute);
    if (is_int(attribute)) {
      at(static_cast<int*>(value)) = int(answer);
    } else {
      at(static_cast<uint64_t*>(value)) = answer;
    }
  });
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t pool, const cudaMemAccessDesc* grants, size_t count) {
  return call_outside_capture([&] {
    for (const cudaMemAccessDesc& grant : array_at(grants, count))
      pool_of(pool)->set_access(device_at(grant.location), grant.flags);
  });
}

cudaError_t cudaMemPoolGetAccess(cudaMemAccessFlags* flags, cudaMemPool_t pool, cudaMemLocation* location) {
  return call_outside_capture([&] { at(flags) = pool_of(pool)->access(device_at(at(location))); });
}
