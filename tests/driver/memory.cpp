// Allocation, copies, memsets, mapped memory, arrays and textures.
#include "driver.h"

#include <numeric>

namespace {

constexpr size_t granule = 2 << 20;
constexpr CUmemLocation first_device{CU_MEM_LOCATION_TYPE_DEVICE, 0};
constexpr CUmemAccessDesc full_access{first_device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};

std::vector<int> numbers_up_to(size_t count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

template <class Value>
Value attribute(CUpointer_attribute which, CUdeviceptr address) {
  Value value{};
  DONE(cuPointerGetAttribute(&value, which, address));
  return value;
}

CUmemGenericAllocationHandle new_physical_memory(CUmemAllocationHandleType sharing = CU_MEM_HANDLE_TYPE_NONE) {
  const CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED, sharing, first_device};
  CUmemGenericAllocationHandle handle = 0;
  DONE(cuMemCreate(&handle, granule, &properties, 0));
  return handle;
}

}  // namespace

CASE(allocations_and_their_attributes) {
  new_context();
  CUdeviceptr device = 0, managed = 0, start = 0;
  void* pinned = nullptr;
  size_t size = 0;
  CHECK_EQUAL(cuMemAlloc(&device, 0), CUDA_ERROR_INVALID_VALUE);
  CHECK_EQUAL(cuMemAlloc(&device, size_t{1} << 40), CUDA_ERROR_OUT_OF_MEMORY);
  CHECK_EQUAL(cuMemAllocPitch(&device, &size, 10, 2, 1), CUDA_ERROR_INVALID_VALUE);
  DONE(cuMemAlloc(&device, 100));
  DONE(cuMemAllocManaged(&managed, 100, CU_MEM_ATTACH_GLOBAL));
  DONE(cuMemAllocHost(&pinned, 100));
  DONE(cuMemGetAddressRange(&start, &size, device + 5));
  CHECK(start == device && size == 100);
  CHECK_EQUAL(cuMemGetAddressRange(&start, &size, CUdeviceptr(&size)), CUDA_ERROR_NOT_FOUND);
  CHECK_EQUAL(attribute<int>(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, managed), CU_MEMORYTYPE_DEVICE);
  CHECK_EQUAL(attribute<int>(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CUdeviceptr(pinned)), CU_MEMORYTYPE_HOST);
  CHECK_EQUAL(attribute<int>(CU_POINTER_ATTRIBUTE_IS_MANAGED, managed), 1);
  CHECK_EQUAL(attribute<int>(CU_POINTER_ATTRIBUTE_IS_MANAGED, device), 0);
  CHECK(attribute<size_t>(CU_POINTER_ATTRIBUTE_BUFFER_ID, device) !=
        attribute<size_t>(CU_POINTER_ATTRIBUTE_BUFFER_ID, managed));
  CHECK_EQUAL(cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_HOST_POINTER, device), CUDA_ERROR_INVALID_VALUE);

  int type = -1, ordinal = -1;
  CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  void* answers[] = {&type, &ordinal};
  DONE(cuPointerGetAttributes(2, asked, answers, CUdeviceptr(&type)));
  CHECK(type == 0 && ordinal == CU_DEVICE_INVALID);
  CHECK_EQUAL(cuMemFree(CUdeviceptr(pinned)), CUDA_ERROR_INVALID_VALUE);
  DONE(cuMemFreeHost(pinned));
  DONE(cuMemFree(device));
  CHECK_EQUAL(cuMemFree(device), CUDA_ERROR_INVALID_VALUE);
}

CASE(memsets_of_each_width) {
  new_context();
  const CUdeviceptr items = upload(std::vector<int>(16));
  DONE(cuMemsetD8(items, 1, 4));
  DONE(cuMemsetD16Async(items + 4, 0x0203, 2, nullptr));
  DONE(cuMemsetD2D32(items + 16, 16, 0x04050607, 2, 3));
  CHECK_EQUAL(download(items, 0), 0x01010101);
  CHECK_EQUAL(download(items, 1), 0x02030203);
  CHECK_EQUAL(download(items, 13), 0x04050607);
  CHECK_EQUAL(download(items, 14), 0);
  CHECK_EQUAL(cuMemsetD32(items + 2, 9, 1), CUDA_ERROR_INVALID_VALUE);
  CHECK_EQUAL(cuMemsetD8(items, 9, 65), CUDA_ERROR_INVALID_VALUE);
  int host = 0;
  CHECK_EQUAL(cuMemcpyDtoD(items, CUdeviceptr(&host), 4), CUDA_ERROR_INVALID_VALUE);
  CHECK_EQUAL(download(items), 0x01010101);
}

CASE(copies_of_boxes) {
  new_context();
  const std::vector<int> cube = numbers_up_to(64);
  const CUDA_ARRAY3D_DESCRIPTOR shape{4, 4, 4, CU_AD_FORMAT_SIGNED_INT32, 1};
  CUarray array = nullptr;
  DONE(cuArray3DCreate(&array, &shape));
  const CUDA_MEMCPY3D in{.srcMemoryType = CU_MEMORYTYPE_HOST,
                         .srcHost = cube.data(),
                         .srcPitch = 16,
                         .srcHeight = 4,
                         .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                         .dstArray = array,
                         .WidthInBytes = 16,
                         .Height = 4,
                         .Depth = 4};
  DONE(cuMemcpy3D(&in));
  const CUdeviceptr box = upload(std::vector<int>(12));
  CUDA_MEMCPY3D out{.srcXInBytes = 4,
                    .srcY = 2,
                    .srcZ = 1,
                    .srcMemoryType = CU_MEMORYTYPE_ARRAY,
                    .srcArray = array,
                    .dstXInBytes = 4,
                    .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                    .dstDevice = box,
                    .dstPitch = 12,
                    .dstHeight = 2,
                    .WidthInBytes = 8,
                    .Height = 2,
                    .Depth = 2};
  DONE(cuMemcpy3DAsync(&out, nullptr));
  out.srcY = 3;
  CHECK_EQUAL(cuMemcpy3D(&out), CUDA_ERROR_INVALID_VALUE);

  int corner[2][2] = {};
  CUDA_MEMCPY2D back{.srcY = 2,
                     .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                     .srcDevice = box,
                     .srcPitch = 12,
                     .dstMemoryType = CU_MEMORYTYPE_HOST,
                     .dstHost = corner,
                     .dstPitch = 8,
                     .WidthInBytes = 8,
                     .Height = 2};
  DONE(cuMemcpy2DUnaligned(&back));
  CHECK(corner[0][0] == 0 && corner[0][1] == 41 && corner[1][1] == 45);
  back.dstPitch = 4;
  CHECK_EQUAL(cuMemcpy2D(&back), CUDA_ERROR_INVALID_VALUE);

  const CUDA_ARRAY_DESCRIPTOR row{8, 0, CU_AD_FORMAT_SIGNED_INT32, 1};
  DONE(cuArrayCreate(&array, &row));
  DONE(cuMemcpyHtoA(array, 8, &cube[7], 8));
  DONE(cuMemcpyAtoD(box, array, 12, 4));
  CHECK_EQUAL(download(box), 8);
}

CASE(pools_allocate_in_stream_order) {
  new_context();
  CUmemPoolProps properties{CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, first_device};
  CUmemoryPool pool = nullptr;
  CUdeviceptr address = 0;
  cuuint64_t used = 0;
  DONE(cuMemPoolCreate(&pool, &properties));
  DONE(cuMemAllocFromPoolAsync(&address, 1024, pool, nullptr));
  DONE(cuMemsetD32Async(address, 6, 1, nullptr));
  CHECK_EQUAL(download(address), 6);
  CHECK(attribute<CUmemoryPool>(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, address) == pool);
  DONE(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used));
  CHECK_EQUAL(used, 1024);
  DONE(cuMemFreeAsync(address, nullptr));
  DONE(cuMemPoolDestroy(pool));
}

CASE(mapped_memory_grows_and_aliases) {
  new_context();
  CUdeviceptr range = 0;
  CHECK_EQUAL(cuMemAddressReserve(&range, 4096, 0, 0, 0), CUDA_ERROR_INVALID_VALUE);
  DONE(cuMemAddressReserve(&range, 4 * granule, 8 * granule, 0, 0));
  CHECK_EQUAL(range % (8 * granule), 0);
  const CUmemGenericAllocationHandle first = new_physical_memory(), second = new_physical_memory();
  CHECK_EQUAL(cuMemMap(range, 2 * granule, 0, first, 0), CUDA_ERROR_NOT_SUPPORTED);
  DONE(cuMemMap(range, granule, 0, first, 0));
  CHECK_EQUAL(cuMemMap(range, granule, 0, second, 0), CUDA_ERROR_INVALID_VALUE);
  DONE(cuMemMap(range + granule, granule, 0, second, 0));
  DONE(cuMemMap(range + 2 * granule, granule, 0, first, 0));
  DONE(cuMemRelease(first));
  const int pair[] = {3, 4};
  CHECK_EQUAL(cuMemcpyHtoD(range, pair, 4), CUDA_ERROR_INVALID_VALUE);
  CHECK_EQUAL(cuMemSetAccess(range, 4 * granule, &full_access, 1), CUDA_ERROR_INVALID_VALUE);
  DONE(cuMemSetAccess(range, 3 * granule, &full_access, 1));

  DONE(cuMemcpyHtoD(range + granule - 4, pair, sizeof pair));
  CUfunction scale = kernel(load_kernels(), "scale");
  DONE(launch(scale, 2, nullptr, range + granule - 4, 2));
  CHECK_EQUAL(download(range + granule), 8);
  CHECK_EQUAL(download(range + 3 * granule - 4), 6);
  CHECK_EQUAL(cuMemcpyHtoD(range + 3 * granule, pair, 4), CUDA_ERROR_INVALID_VALUE);
  CHECK_EQUAL(cuMemFree(range), CUDA_ERROR_INVALID_VALUE);
  CHECK_EQUAL(cuMemAddressFree(range, 4 * granule), CUDA_ERROR_INVALID_VALUE);

  DONE(cuMemUnmap(range, 4 * granule));
  DONE(cuMemMap(range, granule, 0, second, 0));
  DONE(cuMemSetAccess(range, granule, &full_access, 1));
  CHECK_EQUAL(download(range), 8);
  DONE(launch(scale, 1, nullptr, range + granule, 1));
  CHECK_EQUAL(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

CASE(mapped_memory_is_shared_through_a_descriptor) {
  new_context();
  constexpr auto type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  CUmemGenericAllocationHandle handles[] = {new_physical_memory(type), 0};
  int descriptor = -1;
  CHECK_EQUAL(cuMemExportToShareableHandle(&descriptor, new_physical_memory(), type, 0), CUDA_ERROR_INVALID_VALUE);
  DONE(cuMemExportToShareableHandle(&descriptor, handles[0], type, 0));
  DONE(cuMemImportFromShareableHandle(&handles[1], reinterpret_cast<void*>(intptr_t{descriptor}), type));
  close(descriptor);
  CUdeviceptr views[2] = {};
  for (const int view : {0, 1}) {
    DONE(cuMemAddressReserve(&views[view], granule, 0, 0, 0));
    DONE(cuMemMap(views[view], granule, 0, handles[view], 0));
    DONE(cuMemSetAccess(views[view], granule, &full_access, 1));
  }
  DONE(cuMemsetD32(views[0], 77, 1));
  CHECK_EQUAL(download(views[1]), 77);
  DONE(cuMemUnmap(views[0], granule));
  DONE(cuMemAddressFree(views[0], granule));
  CHECK_EQUAL(download(views[1]), 77);
}

CASE(textures_read_bytes_as_fractions) {
  new_context();
  CUmodule module = load_kernels();
  const CUDA_ARRAY3D_DESCRIPTOR shape{2, 2, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1, CUDA_ARRAY3D_SURFACE_LDST};
  CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_ARRAY};
  DONE(cuArray3DCreate(&resource.res.array.hArray, &shape));
  CUsurfObject surface = 0;
  DONE(cuSurfObjectCreate(&surface, &resource));
  DONE(launch(kernel(module, "paint"), 1, nullptr, surface));
  CUDA_TEXTURE_DESC sampling{.flags = CU_TRSF_NORMALIZED_COORDINATES};
  CUtexObject texture = 0;
  DONE(cuTexObjectCreate(&texture, &resource, &sampling, nullptr));
  const CUdeviceptr out = upload({0});
  DONE(launch(kernel(module, "sample"), 1, nullptr, texture, 1.75F, 0.75F, out));
  CHECK_EQUAL(std::lround(1000 * download<float>(out)), 200);

  CUDA_ARRAY_DESCRIPTOR found{};
  DONE(cuTexObjectGetTextureDesc(&sampling, texture));
  CHECK_EQUAL(sampling.flags, CU_TRSF_NORMALIZED_COORDINATES);
  DONE(cuTexObjectGetResourceDesc(&resource, texture));
  DONE(cuArrayGetDescriptor(&found, resource.res.array.hArray));
  CHECK(found.Height == 2 && found.Format == CU_AD_FORMAT_UNSIGNED_INT8 && found.NumChannels == 1);
  DONE(cuTexObjectDestroy(texture));
  DONE(cuArrayDestroy(resource.res.array.hArray));
}
