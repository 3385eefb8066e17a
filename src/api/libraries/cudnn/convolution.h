// A convolution and its two gradients, as the classic calls and the graph API share them.
#pragma once

#include "tensor.h"

namespace drywarp::cudnn {

// Which of x, w and y is computed from the other two.
enum class Pass : uint8_t { data, filter, forward };

struct Geometry {
  Sizes before, after, strides, dilations;  // for each spatial axis; the first two are the padding
  bool flips = false;

  void validate() const;
  // Fails unless the filter fits. Its channels give the number of groups.
  Sizes output_sizes(const Tensor& x, const Tensor& w) const;
};

struct Convolution {
  // Fails unless the sizes go together.
  Convolution(Pass given_pass, Geometry given_geometry, std::array<Operand, 3> given_tensors);

  int64_t groups() const { return tensors[0].sizes[1] / tensors[1].sizes[1]; }
  void run(DeviceAccess& device, Blend blend) const;

  Pass pass;
  Geometry geometry;
  std::array<Operand, 3> tensors;  // x, w and y, in the order of `Pass`
  unsigned threads;
};

}  // namespace drywarp::cudnn
