// Entry points for stream-ordered allocation and its pools.
#include "call.h"

using namespace drywarp::api;

namespace {

std::shared_ptr<MemoryPool> pool_of(cudaMemPool_t handle) { return Runtime::get().pools.find(handle); }

Device& device_at(const cudaMemLocation& location) {
  require(location.type != cudaMemLocationTypeInvalid);
  if (location.type != cudaMemLocationTypeDevice) refuse("memory pools on the host are not supported");
  return Runtime::get().device(location.id);
}

Device& device_at(const cudaMemLocation& location, cudaMemAllocationType type) {
  if (type == cudaMemAllocationTypeManaged) refuse("pools of managed memory are not supported");
  require(type == cudaMemAllocationTypePinned);
  return device_at(location);
}

void allocate(void** pointer, size_t size, MemoryPool& pool, Stream& stream) {
  at(pointer) = nullptr;
  if (size != 0) *pointer = pointer_to(pool.allocate(size, stream));
}

void set_current_pool(Device& device, cudaMemPool_t handle) {
  const std::shared_ptr<MemoryPool> pool = pool_of(handle);
  require(&pool->device() == &device);
  device.set_current_pool(pool);
}

// The reuse policies are ints, and the rest 64 bits wide.
bool is_int(cudaMemPoolAttr attribute) { return attribute < cudaMemPoolAttrReleaseThreshold; }

}  // namespace

cudaError_t cudaMallocAsync(void** pointer, size_t size, cudaStream_t handle) {
  return call([&] {
    const std::shared_ptr<Stream> stream = stream_of(handle);
    allocate(pointer, size, *stream->device().current_pool(), *stream);
  });
}

cudaError_t cudaMallocFromPoolAsync(void** pointer, size_t size, cudaMemPool_t pool, cudaStream_t stream) {
  return call([&] { allocate(pointer, size, *pool_of(pool), *stream_of(stream)); });
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t handle) {
  return call([&] {
    const std::shared_ptr<Stream> stream = stream_of(handle);
    if (pointer != nullptr) Runtime::get().free_in_order(address_of(pointer), *stream);
  });
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* handle, const cudaMemPoolProps* properties) {
  return call([&] {
    require(handle != nullptr && properties != nullptr);
    Device& device = device_at(properties->location, properties->allocType);
    const auto pool = std::make_shared<MemoryPool>(device, properties->maxSize);
    device.add_pool(pool);
    *handle = Handle{Runtime::get().pools.add(pool)};
  });
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t handle) {
  return call([&] {
    const std::shared_ptr<MemoryPool> pool = pool_of(handle);
    Device& device = pool->device();
    require(pool != device.default_pool());
    if (pool == device.current_pool()) device.set_current_pool(device.default_pool());
    Runtime::get().pools.remove(handle);
  });
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  return call([&] { at(pool) = Handle{Runtime::get().device(device).default_pool().get()}; });
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
  return call([&] { at(pool) = Handle{Runtime::get().device(device).current_pool().get()}; });
}

cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t pool) {
  return call([&] { set_current_pool(Runtime::get().device(device), pool); });
}

cudaError_t cudaMemGetDefaultMemPool(cudaMemPool_t* pool, cudaMemLocation* location, cudaMemAllocationType type) {
  return call([&] { at(pool) = Handle{device_at(at(location), type).default_pool().get()}; });
}

cudaError_t cudaMemGetMemPool(cudaMemPool_t* pool, cudaMemLocation* location, cudaMemAllocationType type) {
  return call([&] { at(pool) = Handle{device_at(at(location), type).current_pool().get()}; });
}

cudaError_t cudaMemSetMemPool(cudaMemLocation* location, cudaMemAllocationType type, cudaMemPool_t pool) {
  return call([&] { set_current_pool(device_at(at(location), type), pool); });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t bytes_to_keep) {
  return call([&] { pool_of(pool)->trim_to(bytes_to_keep); });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return call([&] {
    pool_of(pool)->set_attribute(
        attribute, is_int(attribute) ? at(static_cast<unsigned*>(value)) : at(static_cast<uint64_t*>(value)));
  });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return call([&] {
    const uint64_t answer = pool_of(pool)->attribute(attribute);
    if (is_int(attribute)) {
      at(static_cast<int*>(value)) = int(answer);
    } else {
      at(static_cast<uint64_t*>(value)) = answer;
    }
  });
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t pool, const cudaMemAccessDesc* grants, size_t count) {
  return call([&] {
    for (const cudaMemAccessDesc& grant : array_at(grants, count))
      pool_of(pool)->set_access(device_at(grant.location), grant.flags);
  });
}

cudaError_t cudaMemPoolGetAccess(cudaMemAccessFlags* flags, cudaMemPool_t pool, cudaMemLocation* location) {
  return call([&] { at(flags) = pool_of(pool)->access(device_at(at(location))); });
}
