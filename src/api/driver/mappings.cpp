// Functions for virtual memory management.
#include "call.h"

#include <fcntl.h>

using namespace drywarp::api;
using namespace drywarp::api::driver;

namespace {

// The program's references to physical memory, one entry for each.
class PhysicalHandles {
 public:
  CUmemGenericAllocationHandle add(const std::shared_ptr<PhysicalMemory>& memory) {
    const std::scoped_lock lock(mutex_);
    return references_.emplace(address_of(memory.get()), memory)->first;
  }

  std::shared_ptr<PhysicalMemory> find(CUmemGenericAllocationHandle handle) {
    const std::scoped_lock lock(mutex_);
    return entry(handle)->second;
  }

  void release(CUmemGenericAllocationHandle handle) {
    const std::scoped_lock lock(mutex_);
    references_.erase(entry(handle));
  }

 private:
  using References = std::multimap<CUmemGenericAllocationHandle, std::shared_ptr<PhysicalMemory>>;

  References::iterator entry(CUmemGenericAllocationHandle handle) {
    const auto found = references_.find(handle);
    if (found == references_.end()) fail(cudaErrorInvalidValue, {"the handle was never created, or has been released"});
    return found;
  }

  std::mutex mutex_;
  References references_;
};

PhysicalHandles& physical_handles() {
  static auto& instance = *new PhysicalHandles;
  return instance;
}

Device& device_in(const CUmemLocation& location) {
  require(location.type != CU_MEM_LOCATION_TYPE_INVALID);
  if (location.type != CU_MEM_LOCATION_TYPE_DEVICE) refuse("mapped memory on or for the host is not supported");
  return device_of(location.id);
}

void require_descriptor_handles(CUmemAllocationHandleType types) {
  require((types & ~(CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR | CU_MEM_HANDLE_TYPE_FABRIC)) == 0);
  if ((types & CU_MEM_HANDLE_TYPE_FABRIC) != 0) refuse("memory can be shared only through file descriptors");
}

VirtualMemory::Mapping mapping_at(CUdeviceptr address) {
  std::optional<VirtualMemory::Mapping> mapping = Runtime::get().virtual_memory().find(address);
  if (!mapping) fail(cudaErrorInvalidValue, {"no memory is mapped at the address"});
  return *mapping;
}

void wait_for_all_devices() {
  for (int ordinal = 0; ordinal < Runtime::get().device_count(); ++ordinal) device_of(ordinal).drain();
}

}  // namespace

CUresult cuMemGetAllocationGranularity(size_t* size, const CUmemAllocationProp* properties,
                                       CUmemAllocationGranularity_flags option) {
  return answer([&] {
    require(properties != nullptr && unsigned(option) <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    at(size) = VirtualMemory::granularity;
  });
}

// The wanted address is only a hint.
CUresult cuMemAddressReserve(CUdeviceptr* address, size_t size, size_t alignment, CUdeviceptr wanted,
                             unsigned long long flags) {
  return answer([&] {
    require(address != nullptr && flags == 0 && wanted % VirtualMemory::granularity == 0);
    *address = Runtime::get().virtual_memory().reserve(Runtime::get().current_device().index(), size, alignment);
  });
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size) {
  return answer([&] { Runtime::get().virtual_memory().free(address, size); });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size, const CUmemAllocationProp* properties,
                     unsigned long long flags) {
  return answer([&] {
    require(handle != nullptr && flags == 0 && at(properties).type == CU_MEM_ALLOCATION_TYPE_PINNED);
    require(properties->win32HandleMetaData == nullptr && std::ranges::max(properties->allocFlags.reserved) == 0 &&
            properties->allocFlags.compressionType <= CU_MEM_ALLOCATION_COMP_GENERIC);
    require_descriptor_handles(properties->requestedHandleTypes);
    const auto memory =
        std::make_shared<PhysicalMemory>(Runtime::get().memory(), device_in(properties->location).index(), size);
    memory->is_shareable = properties->requestedHandleTypes != CU_MEM_HANDLE_TYPE_NONE;
    memory->is_compressible = properties->allocFlags.compressionType != CU_MEM_ALLOCATION_COMP_NONE;
    *handle = physical_handles().add(memory);
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return answer([&] { physical_handles().release(handle); });
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* handle, void* pointer) {
  return answer([&] {
    require(handle != nullptr);
    *handle = physical_handles().add(mapping_at(address_of(pointer)).memory);
  });
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp* properties, CUmemGenericAllocationHandle handle) {
  return answer([&] {
    const std::shared_ptr<PhysicalMemory> memory = physical_handles().find(handle);
    at(properties) = {CU_MEM_ALLOCATION_TYPE_PINNED,
                      memory->is_shareable ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR : CU_MEM_HANDLE_TYPE_NONE,
                      {CU_MEM_LOCATION_TYPE_DEVICE, int(memory->device())}};
    if (memory->is_compressible) properties->allocFlags.compressionType = CU_MEM_ALLOCATION_COMP_GENERIC;
  });
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
  return answer([&] {
    require(flags == 0);
    require(offset == 0, cudaErrorNotSupported);
    Runtime::get().virtual_memory().map(address, size, physical_handles().find(handle));
  });
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
  return answer([&] {
    wait_for_all_devices();
    Runtime::get().virtual_memory().unmap(address, size);
  });
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc* grants, size_t count) {
  return answer([&] {
    require(count != 0);
    for (const CUmemAccessDesc& grant : array_at(grants, count)) {
      Device& device = device_in(grant.location);
      require(grant.flags <= CU_MEM_ACCESS_FLAGS_PROT_READ || grant.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
      if (grant.flags == CU_MEM_ACCESS_FLAGS_PROT_NONE) wait_for_all_devices();
      Runtime::get().virtual_memory().set_access(address, size, device.index(), uint8_t(grant.flags));
    }
  });
}

CUresult cuMemGetAccess(unsigned long long* flags, const CUmemLocation* location, CUdeviceptr address) {
  return answer([&] { at(flags) = mapping_at(address).access[device_in(at(location)).index()]; });
}

CUresult cuMemExportToShareableHandle(void* shareable, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags) {
  return answer([&] {
    require_descriptor_handles(type);
    const std::shared_ptr<PhysicalMemory> memory = physical_handles().find(handle);
    require(shareable != nullptr && flags == 0 && type != CU_MEM_HANDLE_TYPE_NONE && memory->is_shareable);
    const int descriptor = fcntl(memory->descriptor(), F_DUPFD, 0);
    require(descriptor >= 0, cudaErrorOperatingSystem);
    *static_cast<int*>(shareable) = descriptor;
  });
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* shareable,
                                        CUmemAllocationHandleType type) {
  return answer([&] {
    require_descriptor_handles(type);
    require(handle != nullptr && type != CU_MEM_HANDLE_TYPE_NONE);
    *handle = physical_handles().add(
        std::make_shared<PhysicalMemory>(int(address_of(shareable)), Runtime::get().current_device().index()));
  });
}
