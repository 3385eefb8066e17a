// Entry points for memory, events and pools that several processes use.
#include "call.h"

#include <unistd.h>

#include <cstring>

#include "runtime/ipc/shared_event.h"
#include "runtime/ipc/shared_memory.h"

using namespace drywarp::api;

namespace {

OpenedMemory& opened_memory() {
  static auto& opened = *new OpenedMemory;
  return opened;
}

template <class Opaque, class Name>
void give_name(Opaque* handle, const Name& name) {
  static_assert(sizeof name <= sizeof *handle);
  std::memcpy(&(at(handle) = {}), &name, sizeof name);
}

template <class Name, class Opaque>
Name name_in(const Opaque& handle) {
  Name name;
  std::memcpy(static_cast<void*>(&name), &handle, sizeof name);
  return name;
}

// All that the file of an exported pool holds.
struct PoolName {
  std::array<char, 8> mark{"pool"};
  int64_t bus = 0;
  uint64_t id = 0;
};

struct BlockName {
  MemoryName memory;
  uint64_t pool = 0;
};

}  // namespace

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void* pointer) {
  return call([&] {
    const std::optional<Allocation> allocation = usable_device().memory().find(address_of(pointer));
    if (!allocation || allocation->kind != MemoryKind::device || allocation->owner != Owner::program)
      fail(cudaErrorInvalidValue, {"only memory from cudaMalloc can be exported so", address_of(pointer)});
    give_name(handle, export_memory(Runtime::get(), *allocation));
  });
}

cudaError_t cudaIpcOpenMemHandle(void** pointer, cudaIpcMemHandle_t handle, unsigned flags) {
  return call([&] {
    require(pointer != nullptr);
    if (flags != cudaIpcMemLazyEnablePeerAccess)
      fail(cudaErrorInvalidValue, {"`flags` must be cudaIpcMemLazyEnablePeerAccess"});
    *pointer = pointer_to(opened_memory().open(Runtime::get(), name_in<MemoryName>(handle), usable_device()));
  });
}

cudaError_t cudaIpcCloseMemHandle(void* pointer) {
  return call([&] { opened_memory().close(Runtime::get(), address_of(pointer)); });
}

cudaError_t cudaIpcGetEventHandle(cudaIpcEventHandle_t* handle, cudaEvent_t event) {
  return call([&] { give_name(handle, event_of(event)->share().name()); });
}

cudaError_t cudaIpcOpenEventHandle(cudaEvent_t* event, cudaIpcEventHandle_t handle) {
  return call([&] {
    require(event != nullptr);
    const auto opened = std::make_shared<Event>(usable_device(), cudaEventInterprocess | cudaEventDisableTiming);
    {
      const auto lock = opened->device().issue_order().lock();
      opened->shared = std::make_shared<SharedEvent>(name_in<SharedEvent::Name>(handle));
    }
    *event = add_to_context<&Runtime::events>(opened);
  });
}

cudaError_t cudaMemPoolExportToShareableHandle(void* descriptor, cudaMemPool_t handle, cudaMemAllocationHandleType type,
                                               unsigned flags) {
  return call([&] {
    const std::shared_ptr<MemoryPool> pool = Runtime::get().pools.find(handle);
    require(descriptor != nullptr && type == cudaMemHandleTypePosixFileDescriptor && flags == 0);
    if (pool->sharing != MemoryPool::Sharing::exportable)
      fail(cudaErrorInvalidValue, {"the pool was not created with this type of handle"});
    const PoolName name{.bus = pool->device().card()[cudaDevAttrPciBusId], .id = pool->shared_id};
    const drywarp::FileDescriptor file = drywarp::shared_file(sizeof name);
    require(pwrite(file.get(), &name, sizeof name, 0) == sizeof name, cudaErrorOperatingSystem);
    *static_cast<int*>(descriptor) = dup(file.get());
    pool->has_been_exported = true;
  });
}

cudaError_t cudaMemPoolImportFromShareableHandle(cudaMemPool_t* handle, void* descriptor,
                                                 cudaMemAllocationHandleType type, unsigned flags) {
  return call([&] {
    require(handle != nullptr && type == cudaMemHandleTypePosixFileDescriptor && flags == 0);
    PoolName name;
    if (pread(int(address_of(descriptor)), &name, sizeof name, 0) != sizeof name || name.mark != PoolName{}.mark)
      fail(cudaErrorInvalidValue, {"the file descriptor is not that of an exported pool"});
    Device& device = home_of(Runtime::get(), name.bus, usable_device());
    const auto pool = std::make_shared<MemoryPool>(device);
    pool->sharing = MemoryPool::Sharing::imported;
    pool->shared_id = name.id;
    device.pools().add(pool);
    *handle = Handle{Runtime::get().pools.add(pool)};
  });
}

cudaError_t cudaMemPoolExportPointer(cudaMemPoolPtrExportData* data, void* pointer) {
  return call([&] {
    const std::optional<Allocation> allocation = Runtime::get().memory().find(address_of(pointer));
    const auto pool =
        allocation ? Runtime::get().device(int(allocation->device)).pools().holding(allocation->address) : nullptr;
    if (!pool || !pool->has_been_exported)
      fail(cudaErrorInvalidValue, {"the memory is not from a pool that has been exported", address_of(pointer)});
    give_name(data, BlockName{export_memory(Runtime::get(), *allocation), pool->shared_id});
  });
}

cudaError_t cudaMemPoolImportPointer(void** pointer, cudaMemPool_t handle, cudaMemPoolPtrExportData* data) {
  return call([&] {
    const std::shared_ptr<MemoryPool> pool = Runtime::get().pools.find(handle);
    require(pointer != nullptr && pool->sharing == MemoryPool::Sharing::imported);
    const auto [name, origin] = name_in<BlockName>(at(data));
    if (origin != pool->shared_id) fail(cudaErrorInvalidValue, {"the memory is from another pool"});
    *pointer = pointer_to(import_memory(Runtime::get(), name, pool->device(), Owner::pool_import));
    pool->grant(address_of(*pointer), name.size);
  });
}
