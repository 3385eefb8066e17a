// The .approx instructions. They are at least as close to the true value as the manual promises, so their last bits
// may differ from a card's; zeros, infinities and NaNs do not.
#include <numbers>

#include "isa/arithmetic/power_of_two.h"
#include "isa/arithmetic/small_float.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Opcode;
using ptx::Type;

// These are polynomials that vectorize, and not calls of the C library. Coefficients go from the highest power down.
template <class T, size_t Count>
T polynomial(const std::array<T, Count>& coefficients, T x) {
  T sum = coefficients[0];
#pragma GCC unroll 16
  for (size_t i = 1; i < Count; ++i) sum = std::fma(sum, x, coefficients[i]);
  return sum;
}

float power_of_two(float x) {
  using namespace power_of_two_steps;
  const float bounded = x < least ? least : x > greatest ? greatest : x;
  const float shifted = bounded + integer_shift;
  const auto exponent = int32_t(to_stored(shifted) - to_stored(integer_shift));
  // In two steps, since a float cannot hold every factor.
  const auto factor = [](int32_t power) { return from_stored<float>(uint32_t(power + 127) << 23); };
  return polynomial(series, bounded - (shifted - integer_shift)) * factor(exponent >> 1) *
         factor(exponent - (exponent >> 1));
}

// The series of the inverse hyperbolic tangent, for a mantissa between the roots of 1/2 and 2.
float logarithm(float x) {
  constexpr std::array series{1.0 / 11, 1.0 / 9, 1.0 / 7, 1.0 / 5, 1.0 / 3, 1.0};
  const bool is_subnormal = x < std::numeric_limits<float>::min();
  const uint32_t bits = to_stored(is_subnormal ? x * 0x1p24F : x);
  const int32_t exponent = int32_t(bits - to_stored(std::numbers::sqrt2_v<float> / 2)) >> 23;
  const double mantissa = from_stored<float>(bits - (uint32_t(exponent) << 23));
  const double s = (mantissa - 1) / (mantissa + 1);
  const auto result =
      float(exponent - (is_subnormal ? 24 : 0) + 2 * std::numbers::log2e * s * polynomial(series, s * s));
  constexpr float infinity = std::numeric_limits<float>::infinity();
  return x == 0 ? -infinity : x == infinity ? x : x > 0 ? result : canonical_nan;
}

// Far from zero no digit of the result is right, as on a card.
float sine_of_turns(double turns) {
  constexpr std::array series{1.0 / 6227020800, -1.0 / 39916800, 1.0 / 362880, -1.0 / 5040, 1.0 / 120, -1.0 / 6, 1.0};
  const double within = turns == 0 ? turns : turns - std::rint(turns);
  const double x = 2 * std::numbers::pi * (std::abs(within) > 0.25 ? std::copysign(0.5, within) - within : within);
  return float(x * polynomial(series, x * x));
}

float sine(float x) { return sine_of_turns(flush(x) * (std::numbers::inv_pi / 2)); }
float cosine(float x) { return sine_of_turns(x * (std::numbers::inv_pi / 2) + 0.25); }

float hyperbolic_tangent(float x) {
  constexpr std::array series{-1382.0F / 155925, 62.0F / 2835, -17.0F / 315, 2.0F / 15, -1.0F / 3, 1.0F};
  const float large = 1 - 2 / (power_of_two(2 * std::numbers::log2e_v<float> * std::abs(x)) + 1);
  return std::abs(x) < 0.375F ? x * polynomial(series, x * x) : std::copysign(large, x);
}

float square_root(float x) { return std::sqrt(x); }
float reciprocal(float x) { return 1 / x; }
float reciprocal_root(float x) { return 1 / std::sqrt(x); }

struct Mode {
  bool ftz = false;
  bool pair = false;
  SmallFloat format;
};

template <float (*F)(float)>
float on_single(Mode mode, float x) {
  return with_card_nan(flush(F(flush(x, mode.ftz)), mode.ftz));
}

template <float (*F)(float)>
uint32_t on_halves(Mode mode, uint32_t packed) {
  const auto compute = [&](uint32_t bits) {
    return uint16_t(mode.format.flush(mode.format.encode(F(mode.format.decode(bits))), mode.ftz));
  };
  return pack_halves(compute(packed), mode.pair ? compute(packed >> 16) : 0);
}

float divide_full(Mode mode, float a, float b) {
  return with_card_nan(flush(flush(a, mode.ftz) / flush(b, mode.ftz), mode.ftz));
}

// A card multiplies by the reciprocal, which is zero for the largest divisors.
float divide_fast(Mode mode, float a, float b) {
  return divide_full(mode, a, std::abs(b) > 0x1p126F ? b * std::numeric_limits<float>::infinity() : b);
}

double double_reciprocal(double x) { return 1 / x; }
double double_reciprocal_root(double x) { return with_card_nan(1 / std::sqrt(x), x); }

// The .ftz forms of double precision read and write only the upper word.
template <double (*F)(double)>
uint64_t on_upper_word(uint64_t bits) {
  constexpr uint64_t upper = ~uint64_t{0} << 32;
  const double result = flush(F(flush(std::bit_cast<double>(bits & upper))));
  return (std::isnan(result) ? ~uint64_t{0} >> 1 : std::bit_cast<uint64_t>(result)) & upper;
}

Choice define_single(Form& form, Mode mode) {
  switch (form.opcode()) {
    case Opcode::ex2: return vectorized<on_single<power_of_two>>(mode);
    case Opcode::lg2: return vectorized<on_single<logarithm>>(mode);
    case Opcode::sin: return vectorized<on_single<sine>>(mode);
    case Opcode::cos: return vectorized<on_single<cosine>>(mode);
    case Opcode::tanh: return vectorized<on_single<hyperbolic_tangent>>(mode);
    case Opcode::sqrt: return vectorized<on_single<square_root>>(mode);
    case Opcode::rcp: return vectorized<on_single<reciprocal>>(mode);
    case Opcode::rsqrt: return vectorized<on_single<reciprocal_root>>(mode);
    case Opcode::div: return vectorized<divide_fast>(mode);
    default: return std::nullopt;
  }
}

}  // namespace

Choice define_approximate(Form& form) {
  const Opcode opcode = form.opcode();
  const Type type = form.type();
  Mode mode{form.take(Modifier::ftz), is_packed(type)};
  if (opcode == Opcode::div && type == Type::f32 && form.take(Modifier::full)) return vectorized<divide_full>(mode);
  form.take(Modifier::approx);
  if (type == Type::f32) return define_single(form, mode);
  if (type == Type::f64) {
    if (opcode == Opcode::rcp && mode.ftz) return vectorized<on_upper_word<double_reciprocal>>();
    if (opcode != Opcode::rsqrt) return std::nullopt;
    return mode.ftz ? vectorized<on_upper_word<double_reciprocal_root>>() : vectorized<double_reciprocal_root>();
  }
  const auto format = small_float_of(type);
  if (!format) return std::nullopt;
  mode.format = *format;
  if (opcode == Opcode::ex2) return lanewise<on_halves<power_of_two>>(mode);
  if (opcode == Opcode::tanh) return lanewise<on_halves<hyperbolic_tangent>>(mode);
  return std::nullopt;
}

}  // namespace drywarp::isa
