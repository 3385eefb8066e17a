#include "runtime/memory/image_object.h"

#include <cstring>

#include "runtime/device/device.h"
#include "runtime/observer.h"
#include "runtime/status.h"

namespace drywarp::runtime {
namespace {

using Kind = isa::TexelFormat::Kind;

constexpr size_t most_destroyed = 4096;

isa::Image image_of_memory(Device& device, const cudaResourceDesc& resource) {
  const DeviceDescription& card = device.card();
  isa::Image image;
  isa::Level& level = image.levels[0];
  if (resource.resType == cudaResourceTypeLinear) {
    const auto& [start, channels, size] = resource.res.linear;
    image.format = texel_format(channels);
    require(size / image.format.size() <= max_linear_texels(device, channels));
    image.shape = isa::Image::Shape::memory;
    level = {address_of(start), size, {uint32_t(size / image.format.size())}};
  } else {
    const auto& [start, channels, width, height, pitch] = resource.res.pitch2D;
    image.format = texel_format(channels);
    require(width > 0 && width <= size_t(card[cudaDevAttrMaxTexture2DLinearWidth]) && height > 0 &&
            height <= size_t(card[cudaDevAttrMaxTexture2DLinearHeight]));
    require(pitch <= size_t(card[cudaDevAttrMaxTexture2DLinearPitch]) &&
            pitch % std::max(card[cudaDevAttrTexturePitchAlignment], 1) == 0);
    level = {address_of(start), pitch, {uint32_t(width), uint32_t(height)}};
  }
  require(level.address != 0 && level.address % std::max(card[cudaDevAttrTextureAlignment], 1) == 0);
  return image;
}

isa::Image::Shape image_shape_of(const ArrayShape& array) {
  using enum isa::Image::Shape;
  const bool is_layered = (array.flags & cudaArrayLayered) != 0;
  if ((array.flags & cudaArrayCubemap) != 0) return is_layered ? layered_cubes : cube;
  if (is_layered) return array.extent.height == 0 ? layered_lines : layered_planes;
  return array.extent.height == 0 ? line : array.extent.depth == 0 ? plane : volume;
}

isa::Image image_of_arrays(std::span<const std::shared_ptr<Array>> levels) {
  isa::Image image{.format = levels[0]->format(),
                   .level_count = uint8_t(levels.size()),
                   .shape = image_shape_of(levels[0]->shape())};
  for (size_t index = 0; index < levels.size(); ++index) image.levels[index] = levels[index]->level();
  return image;
}

void apply_sampling(isa::Image& image, const cudaTextureDesc& sampling, cudaResourceType type) {
  isa::TexelFormat& format = image.format;
  const bool normalizes = sampling.readMode == cudaReadModeNormalizedFloat && !format.is_normalized();
  const bool can_normalize = !format.reads_as_float() && format.channel_size < 4;
  if (normalizes && can_normalize)
    format.kind = format.kind == Kind::signed_integer ? Kind::signed_normalized : Kind::unsigned_normalized;
  require(sampling.filterMode != cudaFilterModeLinear || format.reads_as_float(), cudaErrorInvalidFilterSetting);
  require(!normalizes || can_normalize, cudaErrorInvalidNormSetting);
  require(!format.is_normalized() || sampling.readMode == cudaReadModeNormalizedFloat, cudaErrorInvalidNormSetting);

  isa::Sampler& sampler = image.sampler;
  sampler.address_modes.fill(isa::AddressMode::border);
  if (type == cudaResourceTypeLinear) return;  // which ignores the rest, and reads as zero outside
  require(unsigned(sampling.filterMode | sampling.mipmapFilterMode) <= cudaFilterModeLinear);
  for (const cudaTextureAddressMode mode : sampling.addressMode) require(unsigned(mode) <= cudaAddressModeBorder);
  if (sampling.seamlessCubemap != 0 && sampling.filterMode == cudaFilterModeLinear)
    refuse("seamless cube maps are not supported");
  for (size_t axis = 0; axis < sampler.address_modes.size(); ++axis) {
    sampler.address_modes[axis] = isa::AddressMode(sampling.addressMode[axis]);
  }
  const bool has_levels = type == cudaResourceTypeMipmappedArray;
  if (has_levels && sampling.maxAnisotropy > 1) refuse("anisotropic filtering is not supported");
  sampler.normalized_coordinates = sampling.normalizedCoords != 0 || has_levels;
  sampler.filters_texels = sampling.filterMode == cudaFilterModeLinear;
  sampler.filters_levels = has_levels && sampling.mipmapFilterMode == cudaFilterModeLinear;
  if (sampler.filters_levels && !format.reads_as_float())
    refuse("blending the levels of an integer texture is not supported");
  sampler.srgb = sampling.sRGB != 0 && format.kind == Kind::unsigned_normalized && format.channel_size == 1;
  sampler.level_bias = sampling.mipmapLevelBias;
  sampler.least_level = sampling.minMipmapLevelClamp;
  sampler.greatest_level = sampling.maxMipmapLevelClamp;
  sampler.border = encode_texel(format, std::to_array(sampling.borderColor));
}

}  // namespace

// The attribute is the limit for the widest texels, of 16 bytes.
size_t max_linear_texels(const Device& device, const cudaChannelFormatDesc& channels) {
  const size_t widest = device.card()[cudaDevAttrMaxTexture1DLinearWidth];
  return widest * 16 / std::max<size_t>(texel_format(channels).size(), 4);
}

Address ImageObjects::create(Device& device, const ImageDescription& description,
                             std::span<const std::shared_ptr<Array>> levels) {
  const cudaResourceType type = description.resource.resType;
  require(unsigned(type) <= cudaResourceTypePitch2D && (description.sampling || type == cudaResourceTypeArray));
  isa::Image image = levels.empty() ? image_of_memory(device, description.resource) : image_of_arrays(levels);
  const bool is_cubemap = !levels.empty() && (levels[0]->shape().flags & cudaArrayCubemap) != 0;
  require(is_cubemap || !description.sampling || description.sampling->seamlessCubemap == 0);
  if (description.sampling) apply_sampling(image, *description.sampling, type);

  Buffer buffer(device.memory(), {.size = sizeof image, .owner = Owner::runtime, .device = device.index()});
  std::memcpy(buffer.bytes().data(), &image, sizeof image);
  const Address handle = buffer.address();
  const std::scoped_lock lock(mutex_);
  objects_.emplace(handle, Object{&device, description, std::move(buffer)});
  return handle;
}

const ImageObjects::Object& ImageObjects::find(Address handle, bool is_surface) const {
  const auto entry = objects_.find(handle);
  require(entry != objects_.end() && entry->second.description.sampling.has_value() != is_surface);
  return entry->second;
}

ImageDescription ImageObjects::describe(Address handle, bool is_surface) const {
  const std::scoped_lock lock(mutex_);
  return find(handle, is_surface).description;
}

void ImageObjects::destroy(Address handle, bool is_surface) {
  if (handle == 0) return;
  std::vector<Object> due;
  {
    const std::scoped_lock lock(mutex_);
    find(handle, is_surface);
    destroyed_.push_back(std::move(objects_.extract(handle).mapped()));
    if (destroyed_.size() >= most_destroyed) due.swap(destroyed_);
  }
  if (Observer* observer = Observer::get()) observer->image_destroyed(handle);
  for (const Object& object : due) object.device->drain();
}

void ImageObjects::destroy_all(const Device& device) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(objects_, [&](const auto& entry) { return entry.second.device == &device; });
  std::erase_if(destroyed_, [&](const Object& object) { return object.device == &device; });
}

}  // namespace drywarp::runtime
