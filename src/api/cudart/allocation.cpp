// Entry points for device, pinned, registered and managed memory, and for what is known about a pointer.
#include "arguments.h"

#include <algorithm>
#include <bit>
#include <filesystem>

#include "runtime/modules/registry.h"

using namespace drywarp::api;

namespace {

void* allocate(size_t size, MemoryKind kind, unsigned flags = 0) {
  Device& device = usable_device();
  if (size == 0) return nullptr;
  return pointer_to(device.memory().allocate(
      {.size = size, .kind = kind, .device = device.index(), .flags = flags, .context = Contexts::current()->id}));
}

cudaPitchedPtr allocate_rows(const cudaExtent& extent) {
  require(extent.width <= size_t(usable_device().card()[cudaDevAttrMaxPitch]), cudaErrorMemoryAllocation);
  const size_t pitch = round_up(extent.width, Memory::granule);
  size_t size = 0;
  require(!__builtin_mul_overflow(pitch, extent.height, &size) && !__builtin_mul_overflow(size, extent.depth, &size),
          cudaErrorMemoryAllocation);
  return {allocate(size, MemoryKind::device), size == 0 ? 0 : pitch, extent.width, extent.height};
}

Allocation host_allocation(const void* pointer) {
  const std::optional<Allocation> allocation = usable_device().memory().find(address_of(pointer));
  require(allocation && (allocation->kind != MemoryKind::device || allocation->owner == Owner::mapping));
  return *allocation;
}

Allocation require_managed(const void* pointer, size_t size) {
  const std::optional<Allocation> allocation = Runtime::get().memory().find(address_of(pointer));
  if (!allocation || allocation->kind != MemoryKind::managed || !allocation->holds(address_of(pointer), size))
    fail(cudaErrorInvalidValue, {"the range is not within one managed allocation", address_of(pointer)});
  return *allocation;
}

void require_location_type(const cudaMemLocation& location) {
  require(location.type >= cudaMemLocationTypeDevice && location.type <= cudaMemLocationTypeHostNumaCurrent);
}

int ordinal_of(const cudaMemLocation& location, cudaError_t if_no_such_device = cudaErrorInvalidValue) {
  require_location_type(location);
  if (location.type == cudaMemLocationTypeHostNuma)
    require(location.id == 0 || std::filesystem::exists("/sys/devices/system/node/node" + std::to_string(location.id)));
  if (location.type != cudaMemLocationTypeDevice) return cudaCpuDeviceId;
  require(location.id >= 0 && location.id < Runtime::get().device_count(), if_no_such_device);
  return location.id;
}

uint32_t accessor_bit(const cudaMemLocation& location) {
  require(location.type <= cudaMemLocationTypeHost);
  return 1U << (ordinal_of(location) + 1);
}

void note_prefetch(const void* pointer, size_t size, const cudaMemLocation& location) {
  const int ordinal = ordinal_of(location, cudaErrorInvalidDevice);
  Runtime::get().managed_advice.change(address_of(pointer), size,
                                       [&](Advice& advice) { advice.last_prefetch_location = ordinal; });
}

void check_batch(void* const* pointers, const size_t* sizes, size_t count, uint64_t flags, cudaStream_t handle) {
  const std::shared_ptr<Stream> stream = uncaptured_stream_of(handle);
  require(pointers != nullptr && sizes != nullptr && count != 0 && flags == 0 &&
          stream->kind() != Stream::Kind::legacy);
  for (size_t index = 0; index < count; ++index) require_managed(pointers[index], sizes[index]);
}

int location_type_of(int ordinal) {
  if (ordinal == cudaInvalidDeviceId) return cudaMemLocationTypeInvalid;
  return ordinal == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
}

void read_advice(std::span<int> answer, cudaMemRangeAttribute attribute, const Advice& advice) {
  require(answer.size() == 1 || (attribute == cudaMemRangeAttributeAccessedBy && !answer.empty()));
  switch (attribute) {
    case cudaMemRangeAttributeReadMostly: answer[0] = int(advice.read_mostly); break;
    case cudaMemRangeAttributePreferredLocation:
    case cudaMemRangeAttributePreferredLocationId: answer[0] = advice.preferred_location; break;
    case cudaMemRangeAttributeLastPrefetchLocation:
    case cudaMemRangeAttributeLastPrefetchLocationId: answer[0] = advice.last_prefetch_location; break;
    case cudaMemRangeAttributePreferredLocationType: answer[0] = location_type_of(advice.preferred_location); break;
    case cudaMemRangeAttributeLastPrefetchLocationType:
      answer[0] = location_type_of(advice.last_prefetch_location);
      break;
    case cudaMemRangeAttributeAccessedBy:
      for (uint32_t rest = advice.accessed_by; int& ordinal : answer) {
        ordinal = rest == 0 ? cudaInvalidDeviceId : std::countr_zero(rest) - 1;
        rest &= rest - 1;
      }
      break;
    default: fail(cudaErrorInvalidValue);
  }
}

}  // namespace

cudaError_t cudaMalloc(void** pointer, size_t size) {
  return call_outside_capture([&] {
    at(pointer) = nullptr;
    *pointer = allocate(size, MemoryKind::device);
  });
}

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  return call_outside_capture([&] {
    require(pointer != nullptr && pitch != nullptr);
    const cudaPitchedPtr rows = allocate_rows({width, height, 1});
    *pointer = rows.ptr;
    *pitch = rows.pitch;
  });
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* rows, cudaExtent extent) {
  return call_outside_capture([&] {
    require(rows != nullptr);
    *rows = allocate_rows(extent);
  });
}

cudaError_t cudaMallocManaged(void** pointer, size_t size, unsigned flags) {
  return call_outside_capture([&] {
    require(flags == cudaMemAttachGlobal || flags == cudaMemAttachHost);
    at(pointer) = nullptr;
    *pointer = allocate(size, MemoryKind::managed, flags);
    Runtime::get().managed_advice.change(address_of(*pointer), size, [](Advice& advice) { advice = {}; });
  });
}

cudaError_t cudaFree(void* pointer) {
  return call_outside_capture([&] {
    usable_device();
    if (pointer != nullptr) Runtime::get().free(address_of(pointer));
  });
}

cudaError_t cudaHostAlloc(void** pointer, size_t size, unsigned flags) {
  return call_outside_capture([&] {
    require((flags & ~unsigned{cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined}) == 0);
    at(pointer) = nullptr;
    *pointer = allocate(size, MemoryKind::pinned, flags);
  });
}

cudaError_t cudaMallocHost(void** pointer, size_t size) { return cudaHostAlloc(pointer, size, cudaHostAllocDefault); }

cudaError_t cudaFreeHost(void* pointer) {
  return call_outside_capture([&] {
    usable_device();
    if (pointer != nullptr) Runtime::get().free_host(address_of(pointer), MemoryKind::pinned);
  });
}

cudaError_t cudaHostRegister(void* pointer, size_t size, unsigned flags) {
  return call_outside_capture([&] {
    // No memory here is another device's, which cudaHostRegisterIoMemory asks for.
    require((flags & ~unsigned{cudaHostRegisterPortable | cudaHostRegisterMapped | cudaHostRegisterReadOnly}) == 0);
    const unsigned device = usable_device().index();
    Runtime::get().memory().register_host(
        {address_of(pointer), size, MemoryKind::registered, Owner::program, device, flags, Contexts::current()->id});
  });
}

cudaError_t cudaHostUnregister(void* pointer) {
  return call_outside_capture([&] {
    usable_device();
    require(pointer != nullptr);
    Runtime::get().free_host(address_of(pointer), MemoryKind::registered);
  });
}

cudaError_t cudaHostGetDevicePointer(void** device_pointer, void* host_pointer, unsigned flags) {
  return call([&] {
    require(host_allocation(host_pointer).kind != MemoryKind::managed && flags == 0);
    at(device_pointer) = host_pointer;
  });
}

cudaError_t cudaHostGetFlags(unsigned* flags, void* pointer) {
  return call([&] {
    const Allocation allocation = host_allocation(pointer);
    const unsigned kept = allocation.kind == MemoryKind::pinned       ? cudaHostAllocWriteCombined
                          : allocation.kind == MemoryKind::registered ? cudaHostRegisterPortable
                                                                      : 0;
    at(flags) = (allocation.flags & kept) | cudaHostAllocMapped;
  });
}

cudaError_t cudaMemGetInfo(size_t* available, size_t* total) {
  return call([&] {
    const Device& device = usable_device();
    store_if_wanted(available, device.memory().available(device.index()));
    store_if_wanted(total, device.card().memory);
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return call([&] {
    auto* same = const_cast<void*>(pointer);
    const Device& current = Runtime::get().current_device();
    const std::optional<Allocation> allocation = Runtime::get().memory().find(address_of(pointer));
    const bool is_dormant = allocation && allocation->owner == Owner::graph &&
                            !Runtime::get().device(int(allocation->device)).graph_memory().in_use(address_of(pointer));
    if (!allocation || is_dormant) {
      at(attributes) = {cudaMemoryTypeUnregistered, cudaInvalidDeviceId, nullptr, same};
    } else if (allocation->kind == MemoryKind::device) {
      const bool reachable = current.can_reach(address_of(pointer));
      at(attributes) = {cudaMemoryTypeDevice, int(allocation->device), reachable ? same : nullptr, nullptr};
    } else {
      at(attributes) = {allocation->on_host() ? cudaMemoryTypeHost : cudaMemoryTypeManaged, int(allocation->device),
                        same, same};
    }
  });
}

cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) {
  return call([&] { at(pointer) = pointer_to(Registry::get().variable(symbol, usable_device()).address); });
}

cudaError_t cudaGetSymbolSize(size_t* size, const void* symbol) {
  return call([&] { at(size) = Registry::get().variable(symbol, usable_device()).size; });
}

cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t size, cudaMemLocation location, unsigned flags,
                                 cudaStream_t stream) {
  return call([&] {
    uncaptured_stream_of(stream);
    require(flags == 0 && size != 0);
    require_managed(pointer, size);
    note_prefetch(pointer, size, location);
  });
}

cudaError_t cudaMemPrefetchBatchAsync(void** pointers, size_t* sizes, size_t count, cudaMemLocation* locations,
                                      size_t* first_indices, size_t location_count, unsigned long long flags,
                                      cudaStream_t stream) {
  return call([&] {
    check_batch(pointers, sizes, count, flags, stream);
    const BatchAttributes batch(locations, first_indices, location_count, count);
    for (size_t index = 0; index < count; ++index) note_prefetch(pointers[index], sizes[index], batch[index]);
  });
}

// What is discarded may have any value afterwards, so it keeps the one that it has.
cudaError_t cudaMemDiscardBatchAsync(void** pointers, size_t* sizes, size_t count, unsigned long long flags,
                                     cudaStream_t stream) {
  return call([&] { check_batch(pointers, sizes, count, flags, stream); });
}

cudaError_t cudaMemDiscardAndPrefetchBatchAsync(void** pointers, size_t* sizes, size_t count,
                                                cudaMemLocation* locations, size_t* first_indices,
                                                size_t location_count, unsigned long long flags, cudaStream_t stream) {
  return cudaMemPrefetchBatchAsync(pointers, sizes, count, locations, first_indices, location_count, flags, stream);
}

cudaError_t cudaMemAdvise(const void* pointer, size_t size, cudaMemoryAdvise kind, cudaMemLocation location) {
  return call_outside_capture([&] {
    usable_device();
    require(size != 0);
    require_location_type(location);
    require_managed(pointer, size);
    Runtime::get().managed_advice.change(address_of(pointer), size, [&](Advice& advice) {
      switch (kind) {
        case cudaMemAdviseSetReadMostly: advice.read_mostly = true; break;
        case cudaMemAdviseUnsetReadMostly: advice.read_mostly = false; break;
        case cudaMemAdviseSetPreferredLocation: advice.preferred_location = ordinal_of(location); break;
        case cudaMemAdviseUnsetPreferredLocation: advice.preferred_location = cudaInvalidDeviceId; break;
        case cudaMemAdviseSetAccessedBy: advice.accessed_by |= accessor_bit(location); break;
        case cudaMemAdviseUnsetAccessedBy: advice.accessed_by &= ~accessor_bit(location); break;
        default: fail(cudaErrorInvalidValue);
      }
    });
  });
}

cudaError_t cudaMemRangeGetAttributes(void** answers, size_t* answer_sizes, cudaMemRangeAttribute* attributes,
                                      size_t count, const void* pointer, size_t size) {
  return call([&] {
    device_of_current_context();
    require(answers != nullptr && answer_sizes != nullptr && attributes != nullptr && count != 0 && size != 0);
    require_managed(pointer, size);
    const Advice advice = Runtime::get().managed_advice.common_to(address_of(pointer), size);
    for (size_t index = 0; index < count; ++index) {
      require(answer_sizes[index] % sizeof(int) == 0);
      read_advice(array_at(static_cast<int*>(answers[index]), answer_sizes[index] / sizeof(int)), attributes[index],
                  advice);
    }
  });
}

cudaError_t cudaMemRangeGetAttribute(void* answer, size_t answer_size, cudaMemRangeAttribute attribute,
                                     const void* pointer, size_t size) {
  return cudaMemRangeGetAttributes(&answer, &answer_size, &attribute, 1, pointer, size);
}

// The host and all streams can reach managed memory at any time, so attaching it changes nothing.
cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void* pointer, size_t size, unsigned flags) {
  return call_outside_capture([&] {
    const bool is_legacy = uncaptured_stream_of(stream)->kind() == Stream::Kind::legacy;
    require(flags == cudaMemAttachGlobal || flags == cudaMemAttachHost || (flags == cudaMemAttachSingle && !is_legacy));
    const Allocation whole = require_managed(pointer, size);
    if (whole.address != address_of(pointer) || (size != 0 && size != whole.size))
      fail(cudaErrorInvalidValue, {"only a whole allocation can be attached", address_of(pointer)});
  });
}
