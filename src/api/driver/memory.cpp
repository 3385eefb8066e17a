// Functions for device, pinned and managed memory, and for what is known about a pointer.
#include "call.h"

using namespace drywarp::api;
using namespace drywarp::api::driver;

namespace {

// For mapped memory, the one mapping.
std::optional<Allocation> allocation_around(CUdeviceptr address) {
  std::optional<Allocation> allocation = Runtime::get().memory().find(address);
  if (!allocation || allocation->owner != Owner::mapping) return allocation;
  const auto mapping = Runtime::get().virtual_memory().find(address);
  if (!mapping) return std::nullopt;
  allocation->address = mapping->address;
  allocation->size = mapping->size;
  allocation->device = mapping->memory->device();
  return allocation;
}

CUcontext context_holding(const Allocation& allocation) {
  if (allocation.context != 0) return Handle{&Contexts::get().with_id(allocation.context)};
  return Handle{allocation.owner == Owner::module ? Contexts::current() : nullptr};
}

// Without an allocation, gives the values that stand for none. Returns whether the pointer has the attribute.
bool read_pointer_attribute(void* data, CUpointer_attribute attribute, CUdeviceptr address) {
  const std::optional<Allocation> found = allocation_around(address);
  const Allocation allocation = found.value_or(Allocation{});
  const Allocation whole = Runtime::get().memory().find(address).value_or(allocation);
  const auto give = [&]<class Value>(Value value) {
    at(static_cast<Value*>(data)) = value;
    return found.has_value();
  };
  const auto flag = [&](bool value) { return give(unsigned(found && value)); };
  const size_t page = allocation.kind == MemoryKind::registered ? 4096 : VirtualMemory::granularity;
  const bool host_reaches = allocation.kind != MemoryKind::device;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return give(context_holding(allocation));
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return give(!found ? CUmemorytype{} : allocation.on_host() ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return give(found ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER: return give(host_reaches || !found ? address : 0) && host_reaches;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID: return give(allocation.serial);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: return flag(allocation.has_synchronous_transfers);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return flag(allocation.kind == MemoryKind::managed);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return give(found ? int(allocation.device) : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return found && give(whole.address);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return found && give(whole.size);
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES: {
      const auto mapping = Runtime::get().virtual_memory().find(address);
      return give(uint64_t{mapping && mapping->memory->is_shareable ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
                                                                    : CU_MEM_HANDLE_TYPE_NONE});
    }
    case CU_POINTER_ATTRIBUTE_MAPPED: return flag(true);
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS: return give(found ? unsigned{CU_MEM_ACCESS_FLAGS_PROT_READWRITE} : 0U);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
      return give(CUmemoryPool(Handle{device_of(int(allocation.device)).pools().holding(allocation.address).get()}));
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE: return give(round_up(allocation.address % page + allocation.size, page));
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID: return give(allocation.address / page * page);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
      return flag(allocation.kind == MemoryKind::device && allocation.owner == Owner::program);
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE: return flag(false);
    default:
      require(attribute > 0 && attribute < CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE);
      refuse("the pointer attribute " + std::to_string(attribute) + " is not supported");
  }
}

// The functions from before version 12.2 name a device, or the host.
cudaMemLocation location_of(CUdevice device) {
  return device == CU_DEVICE_CPU ? cudaMemLocation{cudaMemLocationTypeHost}
                                 : cudaMemLocation{cudaMemLocationTypeDevice, device};
}

void require_bytes(size_t size) {
  usable_device();
  if (size == 0) fail(cudaErrorInvalidValue, {"the size is 0"});
}

}  // namespace

CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t size) {
  return answer([&] {
    require_bytes(size);
    return pass(cudaMalloc, address, size);
  });
}

CUresult cuMemAllocPitch_v2(CUdeviceptr* address, size_t* pitch, size_t width, size_t height, unsigned element_size) {
  return answer([&] {
    require_bytes(std::min(width, height));
    require(element_size == 4 || element_size == 8 || element_size == 16);
    return pass(cudaMallocPitch, address, pitch, width, height);
  });
}

CUresult cuMemAllocManaged(CUdeviceptr* address, size_t size, unsigned flags) {
  return answer([&] {
    require_bytes(size);
    return pass(cudaMallocManaged, address, size, flags);
  });
}

// These three need no current context.
CUresult cuMemFree_v2(CUdeviceptr address) {
  return answer([&] {
    Runtime::get().issue_order().require_no_capture();
    require_no_fault();
    if (address != 0) Runtime::get().free(address);
  });
}

CUresult cuMemFreeHost(void* pointer) {
  return answer([&] {
    Runtime::get().issue_order().require_no_capture();
    if (pointer != nullptr) Runtime::get().free_host(address_of(pointer), MemoryKind::pinned);
  });
}

CUresult cuMemHostUnregister(void* pointer) {
  return answer([&] {
    Runtime::get().issue_order().require_no_capture();
    Runtime::get().free_host(address_of(&at(static_cast<char*>(pointer))), MemoryKind::registered);
  });
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr* start, size_t* size, CUdeviceptr address) {
  return answer([&] {
    usable_device();
    const std::optional<Allocation> allocation = allocation_around(address);
    if (!allocation) return cudaErrorSymbolNotFound;
    store_if_wanted(start, allocation->address);
    store_if_wanted(size, allocation->size);
    return cudaSuccess;
  });
}

// Libraries ask in order to tell the host's pointers from the device's.
CUresult cuPointerGetAttribute(void* data, CUpointer_attribute attribute, CUdeviceptr address) {
  return answer([&] {
    const bool has_it = allocation_around(address) && read_pointer_attribute(data, attribute, address);
    return has_it ? cudaSuccess : cudaErrorInvalidValue;
  });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** data, CUdeviceptr address) {
  return answer([&] {
    require(count != 0 && attributes != nullptr && data != nullptr);
    for (unsigned index = 0; index < count; ++index) read_pointer_attribute(data[index], attributes[index], address);
  });
}

CUresult cuPointerSetAttribute(const void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  return answer([&] {
    Runtime::get().issue_order().require_no_capture();
    const std::optional<Allocation> allocation = Runtime::get().memory().find(address);
    require(allocation && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
    require(allocation->owner != Owner::mapping, cudaErrorNotSupported);
    Runtime::get().memory().set_synchronous_transfers(allocation->address,
                                                      at(static_cast<const unsigned*>(value)) != 0);
  });
}

CUresult cuMemAdvise(CUdeviceptr address, size_t size, CUmem_advise advice, CUdevice device) {
  return answer_by(cudaMemAdvise, address, size, advice, location_of(device));
}

CUresult cuMemPrefetchAsync(CUdeviceptr address, size_t size, CUdevice device, CUstream stream) {
  return answer_by(cudaMemPrefetchAsync, address, size, location_of(device), 0U, stream);
}

CUresult cuMemPoolExportToShareableHandle(void* descriptor, CUmemoryPool pool, CUmemAllocationHandleType type,
                                          unsigned long long flags) {
  return answer_by(cudaMemPoolExportToShareableHandle, descriptor, pool, type, unsigned(flags != 0));
}

CUresult cuMemPoolImportFromShareableHandle(CUmemoryPool* pool, void* descriptor, CUmemAllocationHandleType type,
                                            unsigned long long flags) {
  return answer_by(cudaMemPoolImportFromShareableHandle, pool, descriptor, type, unsigned(flags != 0));
}
