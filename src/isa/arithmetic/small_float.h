// The floating-point formats that the host has no arithmetic for: f16, bf16, tf32 and those of eight bits or fewer.
#pragma once

#include "isa/arithmetic/floating.h"

namespace drywarp::isa {

struct SmallFloat {
  uint8_t exponent_bits = 0;
  uint8_t fraction_bits = 0;
  uint8_t specials = 2;  // how many kinds of them it has: 1 for only a NaN, all ones; 2 for IEEE's infinities and NaNs

  constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  constexpr uint32_t sign_bit() const { return uint32_t{1} << (exponent_bits + fraction_bits); }
  // In a format without one, the largest number takes its place.
  constexpr uint32_t nan() const { return sign_bit() - 1; }
  constexpr uint32_t least_normal() const { return uint32_t{1} << fraction_bits; }
  constexpr uint32_t largest() const { return nan() - (specials == 2 ? least_normal() : specials); }

  constexpr uint32_t flush(uint32_t bits, bool ftz) const {
    return ftz && (bits & nan()) < least_normal() ? bits & sign_bit() : bits;
  }

  // Exact. Bits above the format's are ignored.
  float decode(uint32_t bits) const {
    if (fraction_bits == 0)
      return std::bit_cast<float>(uint8_t(bits) == 0xff ? 0x7fffffff : std::max((bits & 0xff) << 23, 1U << 22));
    if (exponent_bits == 8) return std::bit_cast<float>(bits << (23 - fraction_bits));
    const uint32_t magnitude = bits & nan();
    const uint32_t aligned = magnitude << (23 - fraction_bits);
    const float rebias = std::bit_cast<float>(uint32_t(254 - bias()) << 23);
    const float subnormal = float(int32_t(magnitude)) * std::bit_cast<float>(uint32_t(127 - fraction_bits) << 23) *
                            std::bit_cast<float>(uint32_t(128 - bias()) << 23);
    const float finite = magnitude < least_normal() ? subnormal : std::bit_cast<float>(aligned) * rebias;
    const uint32_t value = magnitude > largest() ? aligned | 0x7f800000 : std::bit_cast<uint32_t>(finite);
    return std::bit_cast<float>(value | ((bits & sign_bit()) != 0 ? 0x80000000 : 0));
  }

  // Rounds once. With `finite`, what would be an infinity is the largest number. Stochastic rounding adds
  // `random`, a fraction of the last place, and truncates.
  uint32_t encode(double value, Rounding rounding = Rounding::nearest_even, bool finite = false,
                  uint16_t random = 0) const;

  // The commonest case of that, without branches so that it vectorizes. Without infinities, only for
  // values in range.
  uint32_t encode_nearest(float value) const {
    const unsigned dropped = 23 - fraction_bits;
    const uint32_t bits = to_stored(value), magnitude = bits & 0x7fffffff, rebias = uint32_t(127 - bias()) << 23;
    const uint32_t normal = (magnitude - rebias + (1U << (dropped - 1)) - 1 + (magnitude >> dropped & 1)) >> dropped;
    // Adding a number whose last place is the format's least subnormal has the host do the rounding.
    const uint32_t carrier = rebias + ((dropped + 1) << 23);
    const uint32_t subnormal = to_stored(std::abs(value) + from_stored<float>(carrier)) - carrier;
    const uint32_t rounded = magnitude < rebias + (1U << 23) ? subnormal : std::min(normal, largest() + 1);
    return std::isnan(value) ? nan() : rounded | (bits >> 31) * sign_bit();
  }

  // Likewise, but toward zero, except that what is beyond the format's exponents becomes an infinity.
  uint32_t encode_toward_zero(float value) const {
    const uint32_t bits = to_stored(value), magnitude = bits & 0x7fffffff, rebias = uint32_t(127 - bias()) << 23;
    const uint32_t normal = std::min((magnitude - rebias) >> (23 - fraction_bits), largest() + 1);
    const bool is_subnormal = rebias != 0 && magnitude < rebias + (1U << 23);
    const float to_units = from_stored<float>(uint32_t(std::min(126 + bias() + fraction_bits, 254)) << 23);
    const auto subnormal = uint32_t(int32_t((is_subnormal ? std::abs(value) : 0) * to_units));
    return std::isnan(value) ? nan() : (is_subnormal ? subnormal : normal) | (bits >> 31) * sign_bit();
  }
};

inline constexpr SmallFloat f16_format{5, 10};
inline constexpr SmallFloat bf16_format{8, 7};
inline constexpr SmallFloat tf32_format{8, 10};  // a register holds it in the top bits
inline constexpr SmallFloat e4m3_format{4, 3, 1};
inline constexpr SmallFloat e5m2_format{5, 2};
inline constexpr SmallFloat e2m3_format{2, 3, 0};
inline constexpr SmallFloat e3m2_format{3, 2, 0};
inline constexpr SmallFloat e2m1_format{2, 1, 0};
inline constexpr SmallFloat ue8m0_format{8, 0, 1};  // only to decode: it has no sign, and 0 stands for 2^-127

inline constexpr unsigned tf32_unused_bits = 13;

// The format of a type's elements, if it is one of these.
constexpr std::optional<SmallFloat> small_float_of(ptx::Type type) {
  using enum ptx::Type;
  if (type == f16 || type == f16x2) return f16_format;
  if (type == bf16 || type == bf16x2) return bf16_format;
  if (type == e4m3 || type == e4m3x2 || type == e4m3x4 || type == ue4m3) return e4m3_format;
  if (type == e5m2 || type == e5m2x2 || type == e5m2x4) return e5m2_format;
  if (type == e2m3 || type == e2m3x2 || type == e2m3x4) return e2m3_format;
  if (type == e3m2 || type == e3m2x2 || type == e3m2x4) return e3m2_format;
  if (type == e2m1 || type == e2m1x2 || type == e2m1x4) return e2m1_format;
  if (type == ue8m0 || type == ue8m0x2) return ue8m0_format;
  if (type == tf32) return tf32_format;
  return std::nullopt;
}

inline bool is_packed(ptx::Type type) { return info(type).kind == ptx::TypeKind::packed; }
inline unsigned elements_of(ptx::Type type) { return is_packed(type) ? info(type).spelling.back() - '0' : 1; }

// Truncates, and sets the last bit if that is inexact: rounding the result to a narrower format is as good as rounding
// once. `error` is what `nearest` lacks, or a NaN if it is not finite.
template <class T>
T to_odd(T nearest, T error) {
  const Stored<T> bits = to_stored(nearest);
  const Stored<T> rounded_outward = (bits ^ to_stored(error)) >> (bits_of<T> - 1);
  return std::abs(error) > 0 ? from_stored<T>((bits - rounded_outward) | 1) : nearest;
}

inline double add_to_odd(double a, double b) {
  const double sum = a + b;
  const double b_part = sum - a;
  return to_odd(sum, (a - (sum - b_part)) + (b - b_part));
}

inline float narrow_to_odd(double value) {
  const auto nearest = float(value);
  const double error = value - nearest;
  return to_odd(nearest, float(error * 0x1p120));  // scaled so that it does not underflow
}

}  // namespace drywarp::isa
