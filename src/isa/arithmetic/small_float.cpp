// Rounds to the small floating-point formats.
#include "isa/arithmetic/small_float.h"

namespace drywarp::isa {

uint32_t SmallFloat::encode(double value, Rounding rounding, bool finite, uint16_t random) const {
  if (std::isnan(value)) return nan();
  const bool negative = std::signbit(value);
  const uint32_t sign = negative ? sign_bit() : 0;
  if (value == 0) return sign;
  if (std::isinf(value)) return sign | (largest() + (finite ? 0 : 1));

  constexpr uint64_t hidden_bit = uint64_t{1} << 52;
  const auto bits = std::bit_cast<uint64_t>(std::abs(value));
  const int exponent = int(bits >> 52) - 1023 + bias();
  const uint64_t significand = bits % hidden_bit + hidden_bit;
  const int dropped = std::min(52 - fraction_bits + std::max(1 - exponent, 0), 62);
  const uint64_t unit = uint64_t{1} << dropped;

  const bool inward = rounding == Rounding::toward_zero || rounding == (negative ? Rounding::up : Rounding::down);
  uint64_t increment = inward ? 0 : unit - 1;
  if (rounding == Rounding::nearest_even) increment = unit / 2 - 1 + (significand >> dropped & 1);
  if (rounding == Rounding::nearest_away) increment = unit / 2;
  if (rounding == Rounding::stochastic) increment = random * (unit >> 16);

  // The hidden bit, and any carry out of the fraction, add to the exponent.
  const uint64_t magnitude =
      (uint64_t(std::max(exponent - 1, 0)) << fraction_bits) + ((significand + increment) >> dropped);
  return sign | uint32_t(std::min<uint64_t>(magnitude, largest() + (finite || inward ? 0 : 1)));
}

}  // namespace drywarp::isa
