// A batch of transforms of up to three dimensions, in any layout. All arithmetic is in double precision.
#pragma once

#include <array>
#include <mutex>
#include <optional>

#include "line_transform.h"
#include "numeric/operands.h"

namespace drywarp::cufft {

// For the batch and three axes, the outermost first. A transform of lower rank has outer axes of length 1.
using PerAxis = std::array<size_t, 4>;

struct Element {
  numeric::Type type;

  bool is_real() const { return !numeric::is_complex(type); }
  bool is_double() const { return numeric::real_part_of(type) == CUDA_R_64F; }
  size_t size() const { return numeric::size_of(type); }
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

  // The two sides may overlap in any way. With several axes and real output, the input is overwritten, as on a card.
  void run(replacement::DeviceAccess& device, Side in, Side out, bool is_inverse, unsigned threads);
  // Its two parts, for sides in single or double precision that the host can reach.
  void compute(Side in, const Side& out, bool is_inverse, unsigned threads);
  void count(replacement::DeviceAccess& device, const Side& in, const Side& out) const;

 private:
  void transform_axis(size_t axis, const Side& from, const Side& to, bool is_inverse, unsigned threads) const;

  PerAxis lengths_;
  std::once_flag prepared_;
  std::array<std::optional<LineTransform>, 4> lines_;  // none for the batch
};

}  // namespace drywarp::cufft
