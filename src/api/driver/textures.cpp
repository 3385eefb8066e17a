// Functions for arrays, and for texture and surface objects.
#include "call.h"

#include <algorithm>

using namespace drywarp::api;
using namespace drywarp::api::driver;

namespace {

struct Format {
  CUarray_format name;
  cudaChannelFormatKind kind;
  int bits;
};

constexpr auto formats = std::to_array<Format>({
    {CU_AD_FORMAT_UNSIGNED_INT8, cudaChannelFormatKindUnsigned, 8},
    {CU_AD_FORMAT_UNSIGNED_INT16, cudaChannelFormatKindUnsigned, 16},
    {CU_AD_FORMAT_UNSIGNED_INT32, cudaChannelFormatKindUnsigned, 32},
    {CU_AD_FORMAT_SIGNED_INT8, cudaChannelFormatKindSigned, 8},
    {CU_AD_FORMAT_SIGNED_INT16, cudaChannelFormatKindSigned, 16},
    {CU_AD_FORMAT_SIGNED_INT32, cudaChannelFormatKindSigned, 32},
    {CU_AD_FORMAT_HALF, cudaChannelFormatKindFloat, 16},
    {CU_AD_FORMAT_FLOAT, cudaChannelFormatKindFloat, 32},
    {CU_AD_FORMAT_UNORM_INT8X1, cudaChannelFormatKindUnsignedNormalized8X1, 8},
    {CU_AD_FORMAT_UNORM_INT8X2, cudaChannelFormatKindUnsignedNormalized8X2, 8},
    {CU_AD_FORMAT_UNORM_INT8X4, cudaChannelFormatKindUnsignedNormalized8X4, 8},
    {CU_AD_FORMAT_UNORM_INT16X1, cudaChannelFormatKindUnsignedNormalized16X1, 16},
    {CU_AD_FORMAT_UNORM_INT16X2, cudaChannelFormatKindUnsignedNormalized16X2, 16},
    {CU_AD_FORMAT_UNORM_INT16X4, cudaChannelFormatKindUnsignedNormalized16X4, 16},
    {CU_AD_FORMAT_SNORM_INT8X1, cudaChannelFormatKindSignedNormalized8X1, 8},
    {CU_AD_FORMAT_SNORM_INT8X2, cudaChannelFormatKindSignedNormalized8X2, 8},
    {CU_AD_FORMAT_SNORM_INT8X4, cudaChannelFormatKindSignedNormalized8X4, 8},
    {CU_AD_FORMAT_SNORM_INT16X1, cudaChannelFormatKindSignedNormalized16X1, 16},
    {CU_AD_FORMAT_SNORM_INT16X2, cudaChannelFormatKindSignedNormalized16X2, 16},
    {CU_AD_FORMAT_SNORM_INT16X4, cudaChannelFormatKindSignedNormalized16X4, 16},
});

void describe_channels(const cudaChannelFormatDesc& channels, CUarray_format& format, unsigned& count) {
  const auto* const found = std::ranges::find_if(
      formats, [&](const Format& each) { return each.kind == channels.f && each.bits == channels.x; });
  require(found != formats.end());
  format = found->name;
  count = unsigned(channels.x + channels.y + channels.z + channels.w) / unsigned(channels.x);
}

CUDA_ARRAY3D_DESCRIPTOR descriptor_of(CUarray array) {
  const ArrayShape shape = array_of(Handle{array})->shape();
  CUDA_ARRAY3D_DESCRIPTOR descriptor{shape.extent.width, shape.extent.height, shape.extent.depth};
  describe_channels(shape.channels, descriptor.Format, descriptor.NumChannels);
  descriptor.Flags = shape.flags;
  return descriptor;
}

cudaResourceDesc runtime_resource(const CUDA_RESOURCE_DESC& given) {
  require(unsigned(given.resType) <= CU_RESOURCE_TYPE_PITCH2D && given.flags == 0);
  cudaResourceDesc resource{cudaResourceType(given.resType)};
  if (given.resType == CU_RESOURCE_TYPE_LINEAR) {
    const auto& [start, format, count, size] = given.res.linear;
    resource.res.linear = {pointer_to(start), channels_of(format, count), size};
  } else if (given.resType == CU_RESOURCE_TYPE_PITCH2D) {
    const auto& [start, format, count, width, height, pitch] = given.res.pitch2D;
    resource.res.pitch2D = {pointer_to(start), channels_of(format, count), width, height, pitch};
  } else if (given.resType == CU_RESOURCE_TYPE_ARRAY) {
    resource.res.array.array = Handle{given.res.array.hArray};
  } else {
    resource.res.mipmap.mipmap = Handle{given.res.mipmap.hMipmappedArray};
  }
  return resource;
}

CUDA_RESOURCE_DESC driver_resource(const cudaResourceDesc& given) {
  CUDA_RESOURCE_DESC resource{CUresourcetype(given.resType)};
  if (given.resType == cudaResourceTypeLinear) {
    auto& linear = resource.res.linear = {address_of(given.res.linear.devPtr), {}, 0, given.res.linear.sizeInBytes};
    describe_channels(given.res.linear.desc, linear.format, linear.numChannels);
  } else if (given.resType == cudaResourceTypePitch2D) {
    const auto& [start, channels, width, height, pitch] = given.res.pitch2D;
    auto& rows = resource.res.pitch2D = {address_of(start), {}, 0, width, height, pitch};
    describe_channels(channels, rows.format, rows.numChannels);
  } else if (given.resType == cudaResourceTypeArray) {
    resource.res.array.hArray = Handle{given.res.array.array};
  } else {
    resource.res.mipmap.hMipmappedArray = Handle{given.res.mipmap.mipmap};
  }
  return resource;
}

drywarp::isa::TexelFormat texels_of(const cudaResourceDesc& resource) {
  switch (resource.resType) {
    case cudaResourceTypeLinear: return texel_format(resource.res.linear.desc);
    case cudaResourceTypePitch2D: return texel_format(resource.res.pitch2D.desc);
    case cudaResourceTypeArray: return array_of(resource.res.array.array)->format();
    default: return Runtime::get().mipmapped_arrays.find(resource.res.mipmap.mipmap)->levels()[0]->format();
  }
}

cudaTextureDesc runtime_sampling(const CUDA_TEXTURE_DESC& given, drywarp::isa::TexelFormat texels) {
  const auto has = [&](unsigned flag) { return int((given.flags & flag) != 0); };
  // Unless told otherwise, the driver reads narrow integers as fractions.
  const bool normalizes = texels.is_normalized() ||
                          (has(CU_TRSF_READ_AS_INTEGER) == 0 && !texels.reads_as_float() && texels.channel_size < 4);
  cudaTextureDesc sampling{.filterMode = cudaTextureFilterMode(given.filterMode),
                           .readMode = normalizes ? cudaReadModeNormalizedFloat : cudaReadModeElementType,
                           .sRGB = has(CU_TRSF_SRGB),
                           .normalizedCoords = has(CU_TRSF_NORMALIZED_COORDINATES),
                           .maxAnisotropy = given.maxAnisotropy,
                           .mipmapFilterMode = cudaTextureFilterMode(given.mipmapFilterMode),
                           .mipmapLevelBias = given.mipmapLevelBias,
                           .minMipmapLevelClamp = given.minMipmapLevelClamp,
                           .maxMipmapLevelClamp = given.maxMipmapLevelClamp,
                           .disableTrilinearOptimization = has(CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION),
                           .seamlessCubemap = has(CU_TRSF_SEAMLESS_CUBEMAP)};
  std::ranges::transform(given.addressMode, sampling.addressMode, as<cudaTextureAddressMode, CUaddress_mode>);
  std::ranges::copy(given.borderColor, sampling.borderColor);
  return sampling;
}

CUDA_TEXTURE_DESC driver_sampling(const cudaTextureDesc& given, drywarp::isa::TexelFormat texels) {
  const auto flag = [](bool is_set, unsigned value) { return is_set ? value : 0; };
  CUDA_TEXTURE_DESC sampling{
      .filterMode = CUfilter_mode(given.filterMode),
      .flags = flag(given.readMode == cudaReadModeElementType && !texels.reads_as_float(), CU_TRSF_READ_AS_INTEGER) |
               flag(given.sRGB != 0, CU_TRSF_SRGB) | flag(given.normalizedCoords != 0, CU_TRSF_NORMALIZED_COORDINATES) |
               flag(given.disableTrilinearOptimization != 0, CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION) |
               flag(given.seamlessCubemap != 0, CU_TRSF_SEAMLESS_CUBEMAP),
      .maxAnisotropy = given.maxAnisotropy,
      .mipmapFilterMode = CUfilter_mode(given.mipmapFilterMode),
      .mipmapLevelBias = given.mipmapLevelBias,
      .minMipmapLevelClamp = given.minMipmapLevelClamp,
      .maxMipmapLevelClamp = given.maxMipmapLevelClamp};
  std::ranges::transform(given.addressMode, sampling.addressMode, as<CUaddress_mode, cudaTextureAddressMode>);
  std::ranges::copy(given.borderColor, sampling.borderColor);
  return sampling;
}

}  // namespace

cudaChannelFormatDesc drywarp::api::driver::channels_of(CUarray_format format, unsigned count) {
  const auto* const found = std::ranges::find(formats, format, &Format::name);
  if (found == formats.end() && format >= CU_AD_FORMAT_UNORM_INT_101010_2 && format < CU_AD_FORMAT_UNORM_INT8X1)
    refuse("block-compressed, planar and packed texel formats are not supported");
  require(found != formats.end() && (count == 1 || count == 2 || count == 4));
  const auto bits = [&](unsigned channel) { return channel < count ? found->bits : 0; };
  return {bits(0), bits(1), bits(2), bits(3), found->kind};
}

CUresult cuArray3DCreate_v2(CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR* given) {
  return answer([&] {
    const auto [width, height, depth, format, count, flags] = at(given);
    const cudaChannelFormatDesc channels = channels_of(format, count);
    return pass(cudaMalloc3DArray, array, &channels, cudaExtent{width, height, depth}, flags);
  });
}

CUresult cuArrayCreate_v2(CUarray* array, const CUDA_ARRAY_DESCRIPTOR* given) {
  if (given == nullptr) return cuArray3DCreate_v2(array, nullptr);
  const CUDA_ARRAY3D_DESCRIPTOR descriptor{given->Width, given->Height, 0, given->Format, given->NumChannels};
  return cuArray3DCreate_v2(array, &descriptor);
}

CUresult cuArrayDestroy(CUarray array) {
  return answer([&] {
    require(array != nullptr, cudaErrorInvalidResourceHandle);
    return pass(cudaFreeArray, array);
  });
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray mipmap) {
  return answer([&] {
    require(mipmap != nullptr, cudaErrorInvalidResourceHandle);
    return pass(cudaFreeMipmappedArray, mipmap);
  });
}

CUresult cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR* descriptor, CUarray array) {
  return answer([&] { at(descriptor) = descriptor_of(array); });
}

CUresult cuArrayGetDescriptor_v2(CUDA_ARRAY_DESCRIPTOR* descriptor, CUarray array) {
  return answer([&] {
    const CUDA_ARRAY3D_DESCRIPTOR whole = descriptor_of(array);
    require(whole.Depth == 0);
    at(descriptor) = {whole.Width, whole.Height, whole.Format, whole.NumChannels};
  });
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray* mipmap, const CUDA_ARRAY3D_DESCRIPTOR* given, unsigned levels) {
  return answer([&] {
    const auto [width, height, depth, format, count, flags] = at(given);
    const cudaChannelFormatDesc channels = channels_of(format, count);
    return pass(cudaMallocMipmappedArray, mipmap, &channels, cudaExtent{width, height, depth}, levels, flags);
  });
}

CUresult cuTexObjectCreate(CUtexObject* texture, const CUDA_RESOURCE_DESC* given_resource,
                           const CUDA_TEXTURE_DESC* given_sampling, const CUDA_RESOURCE_VIEW_DESC* view) {
  return answer([&] {
    const cudaResourceDesc resource = runtime_resource(at(given_resource));
    const cudaTextureDesc sampling = runtime_sampling(at(given_sampling), texels_of(resource));
    return pass(cudaCreateTextureObject, texture, &resource, &sampling, static_cast<const void*>(view));
  });
}

CUresult cuTexObjectGetResourceDesc(CUDA_RESOURCE_DESC* resource, CUtexObject texture) {
  return answer([&] { at(resource) = driver_resource(usable_images().describe(texture, false).resource); });
}

CUresult cuTexObjectGetTextureDesc(CUDA_TEXTURE_DESC* sampling, CUtexObject texture) {
  return answer([&] {
    const ImageDescription image = usable_images().describe(texture, false);
    at(sampling) = driver_sampling(*image.sampling, texels_of(image.resource));
  });
}

CUresult cuSurfObjectCreate(CUsurfObject* surface, const CUDA_RESOURCE_DESC* given) {
  return answer([&] {
    const cudaResourceDesc resource = runtime_resource(at(given));
    return cudaCreateSurfaceObject(surface, &resource);
  });
}

CUresult cuSurfObjectGetResourceDesc(CUDA_RESOURCE_DESC* resource, CUsurfObject surface) {
  return answer([&] { at(resource) = driver_resource(usable_images().describe(surface, true).resource); });
}
