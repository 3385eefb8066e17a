// Entry points for texture and surface objects.
#include "arguments.h"

using namespace drywarp::api;

namespace {

Address create(const ImageDescription& description) {
  Device& device = usable_device();
  const cudaResourceDesc& resource = description.resource;
  std::vector<std::shared_ptr<Array>> levels;
  if (resource.resType == cudaResourceTypeArray) levels = {array_of(resource.res.array.array)};
  if (resource.resType == cudaResourceTypeMipmappedArray)
    levels = Runtime::get().mipmapped_arrays.find(resource.res.mipmap.mipmap)->levels();
  return Runtime::get().images.create(device, description, levels);
}

}  // namespace

cudaError_t cudaDeviceGetTexture1DLinearMaxWidth(size_t* texels, const cudaChannelFormatDesc* channels, int device) {
  return call([&] { at(texels) = max_linear_texels(Runtime::get().device(device), at(channels)); });
}

cudaError_t cudaCreateTextureObject(cudaTextureObject_t* texture, const cudaResourceDesc* resource,
                                    const cudaTextureDesc* sampling, const cudaResourceViewDesc* view) {
  return call_outside_capture([&] {
    if (view != nullptr) refuse("resource views of textures are not supported");
    cudaTextureObject_t& result = at(texture);
    result = create({at(resource), at(sampling)});
  });
}

cudaError_t cudaDestroyTextureObject(cudaTextureObject_t texture) {
  return call_outside_capture([&] { usable_images().destroy(texture, false); });
}

cudaError_t cudaGetTextureObjectResourceDesc(cudaResourceDesc* resource, cudaTextureObject_t texture) {
  return call([&] { at(resource) = usable_images().describe(texture, false).resource; });
}

cudaError_t cudaGetTextureObjectTextureDesc(cudaTextureDesc* sampling, cudaTextureObject_t texture) {
  return call([&] { at(sampling) = *usable_images().describe(texture, false).sampling; });
}

cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t* surface, const cudaResourceDesc* resource) {
  return call_outside_capture([&] {
    cudaSurfaceObject_t& result = at(surface);
    result = create({at(resource)});
  });
}

cudaError_t cudaDestroySurfaceObject(cudaSurfaceObject_t surface) {
  return call_outside_capture([&] { usable_images().destroy(surface, true); });
}

cudaError_t cudaGetSurfaceObjectResourceDesc(cudaResourceDesc* resource, cudaSurfaceObject_t surface) {
  return call([&] { at(resource) = usable_images().describe(surface, true).resource; });
}
