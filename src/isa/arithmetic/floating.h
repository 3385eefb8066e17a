// The rules that floating-point instructions share: NaN results, flushing, saturation and rounding modifiers.
#pragma once

#include <cmath>

#include "isa/types.h"

namespace drywarp::isa {

inline constexpr float canonical_nan = std::bit_cast<float>(0x7fffffffU);
inline constexpr double invalid_double = std::bit_cast<double>(0xfff8000000000000U);

inline double quieted(double nan) { return std::bit_cast<double>(std::bit_cast<uint64_t>(nan) | uint64_t{1} << 51); }

// Single precision has one NaN.
template <class... Sources>
float with_card_nan(float result, Sources... /*sources*/) {
  return std::isnan(result) ? canonical_nan : result;
}

// Double precision passes on the last of `sources` that is a NaN.
template <class... Sources>
double with_card_nan(double result, Sources... sources) {
  double nan = invalid_double;
  ((nan = std::isnan(sources) ? sources : nan), ...);
  return std::isnan(result) ? quieted(nan) : result;
}

// With .ftz, a subnormal becomes a zero of its sign.
template <class T>
T flush(T value, bool ftz = true) {
  const T least = T(ftz) * std::numeric_limits<T>::min();  // a branch on `ftz` would keep loops from vectorizing
  return std::abs(value) < least ? std::copysign(T{0}, value) : value;
}

// Clamps to [+0, 1]; a NaN becomes 0.
template <class T>
T saturate_unit(T value) {
  return value > 0 ? (value < 1 ? value : T{1}) : T{0};
}

// These prefer a number to a NaN, and order -0 before +0.
template <class T>
T lesser(T a, T b) {
  const T either_zero = std::bit_cast<T>(to_stored(a) | to_stored(b));
  return a == b ? either_zero : a < b || std::isnan(b) ? a : b;
}

template <class T>
T greater(T a, T b) {
  const T either_zero = std::bit_cast<T>(to_stored(a) & to_stored(b));
  return a == b ? either_zero : a > b || std::isnan(b) ? a : b;
}

// The modifiers of min and max.
struct Extremum {
  bool maximum = false;
  bool ftz = false;
  bool propagates_nan = false;
  bool xor_sign = false;  // of the magnitudes' extremum

  static Extremum take(Form& form) {
    return {form.opcode() == ptx::Opcode::max, form.take(ptx::Modifier::ftz), form.take(ptx::Modifier::propagate_nan),
            form.take(ptx::Modifier::xorsign) && form.take(ptx::Modifier::abs)};
  }

  float choose(float a, float b) const {
    if (propagates_nan && std::isunordered(a, b)) return canonical_nan;
    if (!xor_sign) return with_card_nan(maximum ? greater(a, b) : lesser(a, b));
    const float magnitude = maximum ? greater(std::abs(a), std::abs(b)) : lesser(std::abs(a), std::abs(b));
    return with_card_nan(std::signbit(a) != std::signbit(b) ? -magnitude : magnitude);
  }
};

inline Rounding take_rounding(Form& form) {
  if (form.take(ptx::Modifier::rz)) return Rounding::toward_zero;
  if (form.take(ptx::Modifier::rm)) return Rounding::down;
  if (form.take(ptx::Modifier::rp)) return Rounding::up;
  form.take(ptx::Modifier::rn);
  return Rounding::nearest_even;
}

}  // namespace drywarp::isa
