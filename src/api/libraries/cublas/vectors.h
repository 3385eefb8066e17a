// What the routines of level 1 share.
#pragma once

#include "entries.h"

namespace drywarp::cublas {

// The two vectors of a routine, in the type in which it computes.
struct Vectors {
  Vectors(DeviceAccess& device, Size n, Pointer given_x, Size incx, Use use_x, std::optional<Pointer> given_y = {},
          Size incy = 0, Use use_y = Use::read)
      : type(arithmetic_for(given_x.type)), staging(device, type) {
    x = staging.use("x", given_x, Shape::strided(n, std::abs(incx)), use_x);
    if (given_y) y = staging.use("y", *given_y, Shape::strided(n, std::abs(incy)), use_y);
    count_products(device, type, double(n));
  }
  Vectors(const Vectors&) = delete;
  Vectors& operator=(const Vectors&) = delete;
  ~Vectors() { staging.write_back(); }

  Type type;
  Staging staging;
  void* x = nullptr;
  void* y = nullptr;
};

inline void enqueue_unless_empty(const Handle& handle, Size n, Work work) {
  if (n <= 0) return;
  require_openblas();
  replacement::enqueue(handle.stream, std::move(work));
}

// For the forms that take their types as arguments.
inline void require_execution(Type vectors, Type execution) {
  const Type part = real_part_of(vectors);
  const bool is_short = vectors == CUDA_R_16F || vectors == CUDA_R_16BF;
  require_types((is_short || part == CUDA_R_32F || part == CUDA_R_64F) && execution == arithmetic_for(vectors));
}

}  // namespace drywarp::cublas
