// The rules for allocations, copies and images.
#include "objects.h"

#include <sys/mman.h>

namespace questions {
namespace {

QUESTION(registration) {
  char* const pages = pageable();
  say("first_half", cudaHostRegister(pages, 100, 0));
  say("same_page", cudaHostRegister(pages + 200, 100, 0));
  say("overlapping", cudaHostRegister(pages + 50, 100, 0));
  say("copy_past_it", cudaMemcpy(device(), pages, 150, to_device));
  say("unregister_inside", cudaHostUnregister(pages + 4));
  say("free_host", cudaFreeHost(pages));
  say("free", cudaFree(pages));
  char* const late = pageable();
  cudaHostRegister(late + 64, 64, 0);
  say("copy_into_it", cudaMemcpy(device(), late, 100, to_device));
  say("pinned", cudaHostRegister(pinned(), 64, 0));
  say("managed", cudaHostRegister(managed(), 64, 0));
  say("device", cudaHostRegister(device(), 64, 0));
  say("unregister_pinned", cudaHostUnregister(pinned()));
  say("unregister_device", cudaHostUnregister(device()));
  for (const int protection : {PROT_NONE, PROT_READ}) {
    for (const unsigned flags : {0, cudaHostRegisterReadOnly}) {
      char* const guarded = pageable();
      mprotect(guarded, buffer_size, protection);
      say("protection_" + std::to_string(protection) + "_flags_" + std::to_string(flags),
          cudaHostRegister(guarded, 64, flags));
    }
  }
  char* const gone = pageable();
  munmap(gone + buffer_size, buffer_size);
  say("partly_unmapped", cudaHostRegister(gone, 2 * buffer_size, 0));
  for (const unsigned flags : {0, 1, 2, 8}) say("flags", result_of(cudaHostGetFlags, registered(flags)));
  for (const unsigned flags : {0, 1, 4}) say("flags", result_of(cudaHostGetFlags, result_of(cudaHostAlloc, 8, flags)));
}

QUESTION(copy_into_read_only_registration) {
  say("copy", cudaMemcpy(registered(cudaHostRegisterReadOnly), device(), 4, to_host));
  say("then", cudaDeviceSynchronize());
}
QUESTION(memset_of_read_only_registration) {
  say("memset", cudaMemset(registered(cudaHostRegisterReadOnly), 0, 4));
  say("then", cudaDeviceSynchronize());
}
QUESTION(copy_into_read_only_mapping) {
  say("copy", cuMemcpyHtoD(mapping(CU_MEM_ACCESS_FLAGS_PROT_READ), pinned(), 4));
  say("then", cudaDeviceSynchronize());
}
QUESTION(store_to_read_only_mapping) {
  launch(put, stream(), as<void*>(mapping(CU_MEM_ACCESS_FLAGS_PROT_READ)));
  say("then", cudaDeviceSynchronize());
}

std::vector<std::pair<std::string, char*>> every_place() {
  return {{"device", device()},
          {"pinned", pinned()},
          {"managed", managed()},
          {"pageable", pageable()},
          {"registered", registered()},
          {"pooled", pooled()},
          {"symbol", static_cast<char*>(result_of(cudaGetSymbolAddress, symbol))},
          {"mapped", as<char*>(mapping())}};
}

QUESTION(calls_by_place) {
  for (const auto& [name, place] : every_place()) {
    const auto address = as<CUdeviceptr>(place);
    const auto other = as<CUdeviceptr>(other_device());
    const auto ask = [&, &name = name](const char* what, int status) { say(name + ':' + what, status); };
    ask("advise", cudaMemAdvise(place, 4, cudaMemAdviseSetReadMostly, on_device));
    ask("prefetch", cudaMemPrefetchAsync(place, 4, on_device, 0, stream()));
    ask("range", cudaMemRangeGetAttribute(keep(0), 4, cudaMemRangeAttributeReadMostly, place, 4));
    ask("attach", cudaStreamAttachMemAsync(stream(), place, 0, cudaMemAttachGlobal));
    ask("device_pointer", cudaHostGetDevicePointer(keep<void*>(nullptr), place, 0));
    ask("host_flags", cudaHostGetFlags(keep(0U), place));
    ask("address_range", cuMemGetAddressRange(nullptr, keep(size_t{}), address));
    ask("memset", cudaMemset(place, 0, 4));
    ask("peer_copy", cudaMemcpyPeer(place, 0, other_device(), 0, 4));
    ask("HtoD_from", cuMemcpyHtoD(other, place, 4));
    ask("HtoD_to", cuMemcpyHtoD(address, pinned() + 64, 4));
    ask("DtoH_to", cuMemcpyDtoH(place, other, 4));
    ask("DtoH_from", cuMemcpyDtoH(pinned() + 64, address, 4));
    ask("DtoD_to", cuMemcpyDtoD(address, other, 4));
    cudaResourceDesc resource{cudaResourceTypeLinear, {.linear = {place, floats, 16}}};
    if (name != "symbol")
      ask("texture", cudaCreateTextureObject(keep(cudaTextureObject_t{}), &resource, keep(cudaTextureDesc{}), nullptr));
  }
}

QUESTION_ALONE(pointer_attributes, "") {
  for (const auto& [name, place] : every_place()) {
    for (int attribute = 0; attribute <= CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE + 1; ++attribute) {
      if (attribute == CU_POINTER_ATTRIBUTE_P2P_TOKENS) continue;
      std::array<uint64_t, 4> value{};
      const int status = cuPointerGetAttribute(value.data(), CUpointer_attribute(attribute), as<CUdeviceptr>(place));
      const bool varies = value[0] > 16 || attribute == CU_POINTER_ATTRIBUTE_BUFFER_ID ||
                          attribute == CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID;
      say(name + ':' + std::to_string(attribute) + '=' +
          (status != 0 ? "error" + std::to_string(status)
           : varies    ? "some"
                       : std::to_string(value[0])));
    }
  }
}

QUESTION(frees) {
  void* block = pooled();
  say("in_order", cudaFreeAsync(block, stream()));
  say("again", cudaFreeAsync(block, stream()));
  say("inside", cudaFreeAsync(pooled() + 4, stream()));
  say("pinned_in_order", cudaFreeAsync(result_of(cudaMallocHost, 8), stream()));
  say("symbol", cudaFree(result_of(cudaGetSymbolAddress, symbol)));
  say("pinned_by_the_driver", cuMemFree(as<CUdeviceptr>(result_of(cudaMallocHost, 8))));
  say("managed_as_pinned", cudaFreeHost(result_of(cudaMallocManaged, 8, cudaMemAttachGlobal)));
  block = pooled();
  say("pooled_waits", long(waits_for_stream([&] { cudaFree(block); })));
  say("null_waits", long(waits_for_stream([] { cudaFree(nullptr); })));
}

QUESTION(managed_memory) {
  say("attach_part", cudaStreamAttachMemAsync(stream(), managed(), 64, cudaMemAttachSingle));
  say("attach_whole", cudaStreamAttachMemAsync(stream(), managed(), buffer_size, cudaMemAttachSingle));
  say("attach_inside", cudaStreamAttachMemAsync(stream(), managed() + 64, 0, cudaMemAttachGlobal));
  for (const int type : {0, 1, 2, 3, 4, 5}) {
    for (const int id : {0, -1, 999}) {
      const cudaMemLocation location{cudaMemLocationType(type), id};
      std::string answer = "location_" + std::to_string(type) + '_' + std::to_string(id) + '=' +
                           std::to_string(cudaMemPrefetchAsync(managed(), 4, location, 0, stream()));
      for (const auto advice :
           {cudaMemAdviseSetReadMostly, cudaMemAdviseSetPreferredLocation, cudaMemAdviseSetAccessedBy})
        answer += ',' + std::to_string(cudaMemAdvise(managed(), 4, advice, location));
      say(answer);
    }
  }
}

QUESTION(pool_creation) {
  const auto created = [](std::string_view what, const std::function<void(cudaMemPoolProps&)>& change) {
    cudaMemPoolProps properties = pool_properties;
    change(properties);
    cudaMemPool_t pool = nullptr;
    say(what, cudaMemPoolCreate(&pool, &properties));
    if (pool != nullptr) cudaMemPoolDestroy(pool);
  };
  created("reserved", [](auto& properties) { properties.reserved[3] = 1; });
  created("security", [](auto& properties) { properties.win32SecurityAttributes = pageable(); });
  created("usage", [](auto& properties) { properties.usage = 1; });
  created("no_type", [](auto& properties) { properties.allocType = cudaMemAllocationTypeInvalid; });
  created("no_device", [](auto& properties) { properties.location.id = 9; });
  created("no_location", [](auto& properties) { properties.location.type = cudaMemLocationTypeInvalid; });
  for (const int types : {1, 2, 4, 16})
    created("handles_" + std::to_string(types),
            [&](auto& properties) { properties.handleTypes = cudaMemAllocationHandleType(types); });
  for (const int flags : {0, 1, 2})
    say("own_access",
        cudaMemPoolSetAccess(default_pool(), keep(cudaMemAccessDesc{on_device, cudaMemAccessFlags(flags)}), 1));
}

QUESTION(pool_sizes) {
  cudaMemPoolProps properties = pool_properties;
  properties.maxSize = 1 << 20;
  cudaMemPool_t pool = result_of(cudaMemPoolCreate, &properties);
  const auto attribute = [&](cudaMemPoolAttr which) {
    long value = 0;
    cudaMemPoolGetAttribute(pool, which, &value);
    return value;
  };
  for (const size_t size : {100, 3 << 20, 20 << 20, 20 << 20}) {
    say("allocate", cudaMallocFromPoolAsync(keep<void*>(nullptr), size, pool, stream()));
    say("used", attribute(cudaMemPoolAttrUsedMemCurrent));
    say("reserved", attribute(cudaMemPoolAttrReservedMemCurrent));
  }
  pool = result_of(cudaMemPoolCreate, &pool_properties);
  for (const size_t size : {100, 40 << 20, 10 << 20, 20 << 20}) {
    result_of(cudaMallocFromPoolAsync, size, pool, stream());
    say("reserved", attribute(cudaMemPoolAttrReservedMemCurrent));
  }
}

QUESTION(copy_shapes) {
  const auto copied = [](std::string_view what, const std::function<void(cudaMemcpy3DParms&)>& change) {
    cudaMemcpy3DParms copy = copy_node(device(), other_device(), 64, 2).memcpy.copyParams;
    change(copy);
    say(what, cudaMemcpy3D(&copy));
  };
  copied("corner_past_pitch", [](auto& copy) { copy.srcPos.x = 480; });
  copied("rows_past_height", [](auto& copy) { copy.srcPtr.ysize = 1; });
  copied("corner_without_height", [](auto& copy) { copy.srcPos.y = 1, copy.srcPtr.ysize = 0; });
  copied("corner_past_height", [](auto& copy) { copy.srcPos.y = 1; });
  copied("corner_past_height_of_slices", [](auto& copy) { copy.srcPos.y = 1, copy.extent.depth = 2; });
  copied("slice_without_height", [](auto& copy) { copy.srcPos.z = 1, copy.srcPtr.ysize = 0; });
  copied("one_row_without_pitch", [](auto& copy) { copy.extent.height = 1, copy.srcPtr.pitch = 0; });
  copied("one_row_with_short_pitch", [](auto& copy) { copy.extent.height = 1, copy.srcPtr.pitch = 8; });
  copied("no_source", [](auto& copy) { copy.srcPtr.ptr = nullptr; });
  copied("empty_without_source", [](auto& copy) { copy.srcPtr.ptr = nullptr, copy.extent.depth = 0; });
  copied("array_and_pointer", [](auto& copy) { copy.srcArray = array(), copy.extent.width = 4; });
  say("one_row_with_vast_pitch", cudaMemcpy2D(device(), size_t{1} << 32, other_device(), 64, 64, 1, within_device));
  say("array_part_of_texel", cudaMemcpy2DToArray(array(), 0, 0, pinned(), 64, 3, 2, to_device));
  say("array_corner_in_texel", cudaMemcpy2DToArray(array(), 2, 0, pinned(), 64, 4, 2, to_device));
  say("odd_pitch_of_words", cuMemsetD2D32(as<CUdeviceptr>(device()), 18, 0, 4, 2));
  say("odd_pitch_of_one_row", cuMemsetD2D32(as<CUdeviceptr>(device()), 18, 0, 4, 1));
}

QUESTION(batches) {
  std::array<void*, 2> to{device(), device() + 64};
  std::array<const void*, 2> from{pinned(), pinned()};
  const std::array<size_t, 2> sizes{4, 4};
  const auto copied = [&](std::string_view what, std::vector<cudaMemcpyAttributes> attributes,
                          std::vector<size_t> firsts) {
    say(what, cudaMemcpyBatchAsync(to.data(), from.data(), sizes.data(), 2, attributes.data(), firsts.data(),
                                   firsts.size(), stream()));
  };
  constexpr auto in_order = cudaMemcpySrcAccessOrderStream;
  copied("two", {{in_order}, {cudaMemcpySrcAccessOrderAny}}, {0, 1});
  copied("first_not_zero", {{in_order}}, {1});
  copied("not_rising", {{in_order}, {in_order}}, {0, 0});
  copied("past_the_end", {{in_order}, {in_order}}, {0, 2});
  copied("order_4", {{cudaMemcpySrcAccessOrder(4)}}, {0});
  copied("flags_1", {{.srcAccessOrder = in_order, .flags = 1}}, {0});
  copied("flags_2", {{.srcAccessOrder = in_order, .flags = 2}}, {0});
  copied("bad_hint", {{in_order, {cudaMemLocationTypeDevice, 9}}}, {0});
  for (const auto order : {in_order, cudaMemcpySrcAccessOrderDuringApiCall}) {
    for (const auto& [name, place] : every_place()) {
      from[0] = place;
      cudaMemcpyAttributes attributes{order};
      const bool waits = waits_for_stream([&] {
        cudaMemcpyBatchAsync(to.data(), from.data(), sizes.data(), 1, &attributes, keep(size_t{}), 1, stream());
      });
      say(name + "_waits_" + std::to_string(order), long(waits));
    }
  }
}

QUESTION_ALONE(synchronous_memory_operations, "") {
  const auto is_set = [](CUdeviceptr address) {
    int value = -1;
    cuPointerGetAttribute(&value, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address);
    return value;
  };
  say("of_the_runtime", is_set(as<CUdeviceptr>(device())));
  say("of_the_driver", is_set(result_of(cuMemAlloc, 64)));
  for (const auto& [name, place] : every_place()) {
    say("clear_" + name, cuPointerSetAttribute(keep(0), CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, as<CUdeviceptr>(place)));
    say("value", is_set(as<CUdeviceptr>(place)));
  }
  void* const strict = result_of(cudaMalloc, 64);
  cuPointerSetAttribute(keep(1), CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, as<CUdeviceptr>(strict));
  say("attribute", is_set(as<CUdeviceptr>(strict)));
  say("memset", long(waits_for_stream([&] { cudaMemset(strict, 0, 4); })));
  say("copy", long(waits_for_stream([&] { cudaMemcpy(device(), strict, 4, within_device); })));
  say("asynchronous", long(waits_for_stream([&] { cudaMemsetAsync(strict, 0, 4, stream()); })));
  say("other_attribute", cuPointerSetAttribute(keep(1), CU_POINTER_ATTRIBUTE_IS_MANAGED, as<CUdeviceptr>(strict)));
  say("memset_of_managed", long(waits_for_stream([memory = managed()] { cudaMemset(memory, 0, 4); })));
  say("copy_from_pageable", long(waits_for_stream([] { cudaMemcpy(device(), pageable(), 4, to_device); })));
}

QUESTION(image_objects) {
  const auto created = [](std::string_view what, const cudaResourceDesc& resource,
                          const cudaTextureDesc& sampling = {}) {
    say(what, cudaCreateTextureObject(keep(cudaTextureObject_t{}), &resource, &sampling, nullptr));
  };
  created("address_mode", array_resource(), {.addressMode = {cudaTextureAddressMode(7)}});
  created("filter_mode", array_resource(), {.filterMode = cudaTextureFilterMode(7)});
  created("read_mode", array_resource(), {.readMode = cudaTextureReadMode(7)});
  created("mipmap_filter_mode", array_resource(), {.mipmapFilterMode = cudaTextureFilterMode(7)});
  created("seamless_plane", array_resource(), {.seamlessCubemap = 1});
  created("mipmap_not_normalized", {cudaResourceTypeMipmappedArray, {.mipmap = {mipmap()}}});
  created("flags", {cudaResourceTypeArray, {.array = {array()}}, 1});
  created("linear_past_allocation", {cudaResourceTypeLinear, {.linear = {device(), floats, 2 * buffer_size}}});
  created("linear_empty", {cudaResourceTypeLinear, {.linear = {device(), floats, 0}}});
  created("linear_part_of_texel", {cudaResourceTypeLinear, {.linear = {device(), floats, 6}}});
  created("rows_past_allocation", {cudaResourceTypePitch2D, {.pitch2D = {device(), floats, 16, 64, 512}}});
  created("rows_wider_than_pitch", {cudaResourceTypePitch2D, {.pitch2D = {device(), floats, 64, 2, 32}}});
  const cudaResourceDesc plain{cudaResourceTypeArray, {.array = {result_of(cudaMallocArray, &floats, 16, 16, 0)}}};
  say("surface_without_flag", cudaCreateSurfaceObject(keep(cudaSurfaceObject_t{}), &plain));
}

QUESTION(physical_memory_properties) {
  const auto created = [](std::string_view what, const std::function<void(CUmemAllocationProp&)>& change) {
    CUmemAllocationProp properties = physical_properties();
    change(properties);
    say(what, cuMemCreate(keep(CUmemGenericAllocationHandle{}), granule, &properties, 0));
    say("granularity", cuMemGetAllocationGranularity(keep(size_t{}), &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  };
  created("no_type", [](auto& properties) { properties.type = CU_MEM_ALLOCATION_TYPE_INVALID; });
  created("no_location", [](auto& properties) { properties.location.type = CU_MEM_LOCATION_TYPE_INVALID; });
  created("no_device", [](auto& properties) { properties.location.id = 9; });
  created("metadata", [](auto& properties) { properties.win32HandleMetaData = pageable(); });
  created("compression", [](auto& properties) { properties.allocFlags.compressionType = 7; });
  created("reserved", [](auto& properties) { properties.allocFlags.reserved[0] = 1; });
}

}  // namespace
}  // namespace questions
