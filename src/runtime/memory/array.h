// CUDA arrays: texels in dense rows of device memory that the program has no pointer to.
#pragma once

#include <driver_types.h>

#include <memory>
#include <vector>

#include "isa/texture/image.h"
#include "runtime/memory/transfer.h"

namespace drywarp::runtime {

class Device;

// Fails with cudaErrorInvalidChannelDescriptor.
isa::TexelFormat texel_format(const cudaChannelFormatDesc& channels);

// As the program gave it: an axis that the array lacks is 0, and depth also counts layers and faces.
struct ArrayShape {
  cudaChannelFormatDesc channels{};
  cudaExtent extent{};
  unsigned flags = 0;
};

class Array {
 public:
  // Fails as a card does on a shape that it cannot hold.
  Array(Device& device, const ArrayShape& shape, bool is_level = false);

  Device& device() const { return device_; }
  const ArrayShape& shape() const { return shape_; }
  isa::TexelFormat format() const { return format_; }
  bool is_level() const { return is_level_; }  // which only its mipmapped array may free
  size_t size() const { return texels_.size(); }
  isa::Level level() const;

  // The rows of a part, from a corner whose x is in bytes. Fails unless it lies within the array.
  Rows rows(const cudaPos& corner, const Extent& part) const;

 private:
  Device& device_;
  ArrayShape shape_;
  isa::TexelFormat format_;
  bool is_level_;
  Buffer texels_;
};

class MipmappedArray {
 public:
  // Makes no more levels than the extent can be halved into, and at least one.
  MipmappedArray(Device& device, ArrayShape shape, unsigned levels);

  Device& device() const { return levels_.front()->device(); }
  const std::vector<std::shared_ptr<Array>>& levels() const { return levels_; }

 private:
  std::vector<std::shared_ptr<Array>> levels_;
};

}  // namespace drywarp::runtime
