#include "runtime/memory/array.h"

#include <algorithm>

#include "runtime/device/device.h"
#include "runtime/status.h"

namespace drywarp::runtime {
namespace {

using Kind = isa::TexelFormat::Kind;

std::optional<Kind> kind_of(cudaChannelFormatKind kind) {
  if (kind == cudaChannelFormatKindSigned) return Kind::signed_integer;
  if (kind == cudaChannelFormatKindUnsigned) return Kind::unsigned_integer;
  if (kind == cudaChannelFormatKindFloat) return Kind::floating;
  if (kind >= cudaChannelFormatKindUnsignedNormalized8X1 && kind <= cudaChannelFormatKindUnsignedNormalized16X4) {
    return Kind::unsigned_normalized;
  }
  if (kind >= cudaChannelFormatKindSignedNormalized8X1 && kind <= cudaChannelFormatKindSignedNormalized16X4) {
    return Kind::signed_normalized;
  }
  if (kind > cudaChannelFormatKindNone && kind <= cudaChannelFormatKindUnsignedNormalized1010102) {
    refuse("block-compressed, planar and packed texel formats are not supported");
  }
  return std::nullopt;
}

bool fits(const DeviceDescription& card, const ArrayShape& shape) {
  const size_t width = shape.extent.width, height = shape.extent.height, depth = shape.extent.depth;
  const auto within = [&](size_t size, cudaDeviceAttr limit) { return size > 0 && size <= size_t(card[limit]); };
  const bool layered = (shape.flags & cudaArrayLayered) != 0;
  if ((shape.flags & cudaArrayTextureGather) != 0) {
    return !layered && depth == 0 && within(width, cudaDevAttrMaxTexture2DGatherWidth) &&
           within(height, cudaDevAttrMaxTexture2DGatherHeight);
  }
  if ((shape.flags & cudaArrayCubemap) != 0) {
    if (width != height || depth % 6 != 0) return false;
    if (!layered) return depth == 6 && within(width, cudaDevAttrMaxTextureCubemapWidth);
    return within(width, cudaDevAttrMaxTextureCubemapLayeredWidth) &&
           within(depth, cudaDevAttrMaxTextureCubemapLayeredLayers);
  }
  if (layered && height == 0) {
    return within(width, cudaDevAttrMaxTexture1DLayeredWidth) && within(depth, cudaDevAttrMaxTexture1DLayeredLayers);
  }
  if (layered) {
    return within(width, cudaDevAttrMaxTexture2DLayeredWidth) && within(height, cudaDevAttrMaxTexture2DLayeredHeight) &&
           within(depth, cudaDevAttrMaxTexture2DLayeredLayers);
  }
  if (depth > 0) {
    return (within(width, cudaDevAttrMaxTexture3DWidth) && within(height, cudaDevAttrMaxTexture3DHeight) &&
            within(depth, cudaDevAttrMaxTexture3DDepth)) ||
           (within(width, cudaDevAttrMaxTexture3DWidthAlt) && within(height, cudaDevAttrMaxTexture3DHeightAlt) &&
            within(depth, cudaDevAttrMaxTexture3DDepthAlt));
  }
  if (height > 0) return within(width, cudaDevAttrMaxTexture2DWidth) && within(height, cudaDevAttrMaxTexture2DHeight);
  return within(width, cudaDevAttrMaxTexture1DWidth);
}

}  // namespace

isa::TexelFormat texel_format(const cudaChannelFormatDesc& channels) {
  const auto [x, y, z, w, given_kind] = channels;
  const std::optional<Kind> kind = kind_of(given_kind);
  const int count = y == 0 ? 1 : z == 0 ? 2 : 4;
  const bool alike = y == (count > 1 ? x : 0) && z == (count > 2 ? x : 0) && w == z;
  const bool sized = x == 16 || (x == 8 && kind != Kind::floating) || (x == 32 && kind <= Kind::floating);
  require(kind && alike && sized, cudaErrorInvalidChannelDescriptor);
  return {*kind, uint8_t(x / 8), uint8_t(count)};
}

Array::Array(Device& device, const ArrayShape& shape, bool is_level)
    : device_(device), shape_(shape), format_(texel_format(shape.channels)), is_level_(is_level) {
  if ((shape.flags & (cudaArraySparse | cudaArrayDeferredMapping)) != 0)
    refuse("sparse and deferred arrays are not supported");
  constexpr unsigned known = cudaArrayLayered | cudaArraySurfaceLoadStore | cudaArrayCubemap | cudaArrayTextureGather |
                             cudaArrayColorAttachment;
  require((shape.flags & ~known) == 0 && fits(device.card(), shape));
  texels_ = Buffer(device.memory(), {.size = level().size.volume() * format_.size(),
                                     .owner = Owner::runtime,
                                     .device = device.index(),
                                     .is_array = true});
}

isa::Level Array::level() const {
  const auto size = [](size_t given) { return uint32_t(std::max<size_t>(given, 1)); };
  const cudaExtent& extent = shape_.extent;
  return {
      texels_.address(), extent.width * format_.size(), {size(extent.width), size(extent.height), size(extent.depth)}};
}

Rows Array::rows(const cudaPos& corner, const Extent& part) const {
  const isa::Level whole = level();
  const auto holds = [](size_t size, size_t start, size_t length) { return start <= size && length <= size - start; };
  require(holds(whole.pitch, corner.x, part.width) && holds(whole.size.y, corner.y, part.height) &&
          holds(whole.size.z, corner.z, part.depth));
  return {whole.row(corner.y, corner.z) + corner.x, whole.pitch, whole.pitch * whole.size.y};
}

MipmappedArray::MipmappedArray(Device& device, ArrayShape shape, unsigned levels) {
  const bool has_volume = (shape.flags & (cudaArrayLayered | cudaArrayCubemap)) == 0;
  const auto halve = [](size_t& size) { return size > 1 && (size /= 2) > 0; };
  for (bool smaller = true; smaller && levels_.size() < std::clamp(levels, 1U, isa::Image::max_levels);) {
    levels_.push_back(std::make_shared<Array>(device, shape, true));
    smaller = halve(shape.extent.width);
    smaller |= halve(shape.extent.height);
    smaller |= has_volume && halve(shape.extent.depth);
  }
}

}  // namespace drywarp::runtime
