// Texture and surface objects.
#pragma once

#include <texture_types.h>

#include <map>
#include <mutex>
#include <optional>

#include "runtime/memory/array.h"

namespace drywarp::runtime {

// What the program made an object from. A surface has no sampling.
struct ImageDescription {
  cudaResourceDesc resource{};
  std::optional<cudaTextureDesc> sampling;
};

// The most texels that a texture of linear memory may have.
size_t max_linear_texels(const Device& device, const cudaChannelFormatDesc& channels);

// An object's handle is the address of its isa::Image. All members may be called from any thread, and fail as a card
// does.
class ImageObjects {
 public:
  // `levels` are the arrays that the resource names, if any.
  Address create(Device& device, const ImageDescription& description, std::span<const std::shared_ptr<Array>> levels);
  ImageDescription describe(Address handle, bool is_surface) const;
  void destroy(Address handle, bool is_surface);
  void destroy_all(const Device& device);

 private:
  struct Object {
    Device* device = nullptr;
    ImageDescription description;
    Buffer image;
  };

  const Object& find(Address handle, bool is_surface) const;

  mutable std::mutex mutex_;
  std::map<Address, Object> objects_;
  // Programs destroy an object right after launching the kernel that uses it. Images are therefore freed in batches,
  // after a wait.
  std::vector<Object> destroyed_;
};

}  // namespace drywarp::runtime
