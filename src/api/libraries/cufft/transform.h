// A batch of transforms of up to three dimensions, in any layout. All arithmetic is in double precision.
#pragma once

#include <array>
#include <mutex>
#include <optional>

#include "line_transform.h"
#include "replacement/replacement.h"

namespace drywarp::cufft {

// For the batch and three axes, the outermost first. A transform of lower rank has outer axes of length 1.
using PerAxis = std::array<size_t, 4>;

struct Element {
  bool is_real = false;
  bool is_double = false;

  size_t size() const { return (is_double ? sizeof(double) : sizeof(float)) * (is_real ? 1 : 2); }
};

// The input or the output. Where the other is real, it has only the first half of the innermost axis.
struct Side {
  Element element;
  PerAxis counts{};
  PerAxis steps{};  // in elements
  void* start = nullptr;
};

class Transform {
 public:
  explicit Transform(const PerAxis& lengths) : lengths_(lengths) {}

  // The two sides may overlap in any way.
  void run(replacement::DeviceAccess& device, Side in, Side out, bool is_inverse, unsigned threads);

 private:
  void transform_axis(size_t axis, const Side& from, const Side& to, bool is_inverse, unsigned threads) const;

  PerAxis lengths_;
  std::once_flag prepared_;
  std::array<std::optional<LineTransform>, 4> lines_;  // none for the batch
};

}  // namespace drywarp::cufft
