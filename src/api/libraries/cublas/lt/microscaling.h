// Matrices in which each block of neighbours has a scale: 32 numbers of 8 bits, or 16 of 4.
#pragma once

#include "view.h"

namespace drywarp::cublas {

// One item of a batch. The floats are laid out as the matrix is.
struct Microscaled {
  void read(DeviceAccess& device, float* values) const;
  // Chooses each scale so that its block fits.
  void write(DeviceAccess& device, const float* values) const;

  const View& view;
  const void* address;
  const void* scales;
  int64_t batch;
};

}  // namespace drywarp::cublas
