// The .approx instructions: the special function unit, with the few instructions that a card's assembler puts around
// it.
#include "isa/arithmetic/small_float.h"
#include "isa/arithmetic/special_functions.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Opcode;
using ptx::Type;

constexpr float infinite = std::numeric_limits<float>::infinity();

// The unit's answer to any argument. Subnormals are zeros to it, except in tanh.
template <class Function>
float unit(float x) {
  const uint32_t bits = to_stored(x);
  const bool is_zero = std::abs(x) < std::numeric_limits<float>::min();
  float edge = canonical_nan;
  if constexpr (std::is_same_v<Function, sfu::Rcp>) {
    edge = std::isnan(x) ? edge : std::copysign(is_zero ? infinite : 0, x);
  } else if constexpr (std::is_same_v<Function, sfu::Rsqrt>) {
    edge = is_zero ? std::copysign(infinite, x) : x == infinite ? 0 : edge;
  } else if constexpr (std::is_same_v<Function, sfu::Sqrt>) {
    edge = is_zero ? std::copysign(0.0F, x) : x == infinite ? x : edge;
  } else if constexpr (std::is_same_v<Function, sfu::Lg2>) {
    edge = is_zero ? -infinite : x == infinite ? x : edge;
  }
  const uint32_t covered = -uint32_t{Function::covers(bits)};  // a branch would keep loops from vectorizing
  return from_stored<float>((Function::of(bits) & covered) | (to_stored(edge) & ~covered));
}

// Without .ftz, an argument is scaled into the unit's range, and the result back.
float scale_up(float x, float factor) { return std::abs(x) < std::numeric_limits<float>::min() ? factor : 1; }
float scale_down(float x) { return std::abs(x) > 0x1p126F ? 0.25F : 1; }

float gradual_reciprocal(float x) {
  const float scale = scale_up(x, 0x1p24F) * scale_down(x);
  return with_card_nan(unit<sfu::Rcp>(x * scale) * scale);
}

float gradual_reciprocal_root(float x) {
  return with_card_nan(unit<sfu::Rsqrt>(x * scale_up(x, 0x1p24F)) * scale_up(x, 0x1p12F));
}

float gradual_root(float x) { return with_card_nan(unit<sfu::Sqrt>(x * scale_up(x, 0x1p24F)) * scale_up(x, 0x1p-12F)); }

float gradual_logarithm(float x) {
  return with_card_nan(unit<sfu::Lg2>(x * scale_up(x, 0x1p24F)) - (scale_up(x, 25) - 1));
}

float gradual_power_of_two(float x) {
  const float root = unit<sfu::Ex2>(x * (x < -126 ? 0.5F : 1));
  return with_card_nan(root * (x < -126 ? root : 1));
}

struct DivisionScale {
  bool up = false;
  bool down = false;
};

float scale_for_division(DivisionScale scale, float value, float divisor) {
  const float up = scale_up(divisor, scale.up ? 0x1p24F : 1), down = std::max(scale_down(divisor), float(!scale.down));
  return with_card_nan(value * (up * down));
}

// The result of single precision is truncated.
template <class Function, SmallFloat Format, bool Pair>
uint32_t on_halves(uint32_t packed) {
  const auto compute = [](uint32_t bits) { return Format.encode_toward_zero(unit<Function>(Format.decode(bits))); };
  return compute(packed) | (Pair ? compute(packed >> 16) << 16 : 0);
}

// The .ftz forms of double precision read and write only the upper word. The unit gets the fraction, and the last bit
// of the exponent for a root.
template <class Function>
double on_upper_word(double x) {
  constexpr bool is_root = std::is_same_v<Function, sfu::Rsqrt>;
  constexpr uint64_t upper = ~uint64_t{0} << 32;
  x = flush(from_stored<double>(to_stored(x) & upper));
  const uint64_t from_one = to_stored(x) - to_stored(1.0), exponent = ~uint64_t{0} << (is_root ? 53 : 52);
  const double reduced = from_stored<float>(Function::of(uint32_t((from_one & ~exponent) >> 29) + sfu::power(0)));
  const uint64_t scale = is_root ? uint64_t(int64_t(from_one & exponent) >> 1) : from_one & exponent;
  const double ordinary = from_stored<double>((to_stored(reduced) - scale) & upper);
  const bool vanishes = is_root ? std::isinf(x) : std::abs(x) > 0x1p1022;
  const double result = x == 0 || vanishes ? std::copysign(vanishes ? 0 : double{infinite}, x) : ordinary;
  return std::isnan(x) || (is_root && x < 0) ? from_stored<double>(~uint64_t{0} >> 1 & upper) : result;
}

// One step of the third order refines the unit's estimate.
double double_reciprocal_root(double x) {
  const bool is_small = x < std::numeric_limits<double>::min();
  const double scaled = x * (is_small ? 0x1p54 : 1);
  const double estimate = on_upper_word<sfu::Rsqrt>(scaled);
  const double error = std::fma(scaled, -(estimate * estimate), 1);
  const double refined = std::fma(std::fma(error, 0.375, 0.5), estimate * error, estimate) * (is_small ? 0x1p27 : 1);
  return with_card_nan(x == 0 || x == infinite ? estimate : refined, x);
}

Choice define_single(Opcode opcode, bool ftz) {
  switch (opcode) {
    case Opcode::ex2: return ftz ? vectorized<unit<sfu::Ex2>>() : vectorized<gradual_power_of_two>();
    case Opcode::lg2: return ftz ? vectorized<unit<sfu::Lg2>>() : vectorized<gradual_logarithm>();
    case Opcode::sqrt: return ftz ? vectorized<unit<sfu::Sqrt>>() : vectorized<gradual_root>();
    case Opcode::rcp: return ftz ? vectorized<unit<sfu::Rcp>>() : vectorized<gradual_reciprocal>();
    case Opcode::rsqrt: return ftz ? vectorized<unit<sfu::Rsqrt>>() : vectorized<gradual_reciprocal_root>();
    case Opcode::sin: return vectorized<unit<sfu::Sin>>();
    case Opcode::cos: return vectorized<unit<sfu::Cos>>();
    case Opcode::tanh: return ftz ? std::nullopt : Choice(vectorized<unit<sfu::Tanh>>());
    default: return std::nullopt;
  }
}

template <class Function>
Choice define_on_halves(Type type) {
  switch (type) {
    case Type::f16: return vectorized<on_halves<Function, f16_format, false>>();
    case Type::f16x2: return vectorized<on_halves<Function, f16_format, true>>();
    case Type::bf16: return vectorized<on_halves<Function, bf16_format, false>>();
    case Type::bf16x2: return vectorized<on_halves<Function, bf16_format, true>>();
    default: return std::nullopt;
  }
}

}  // namespace

// Approximate divisions do not come here; see ptx::expand_approximations.
Choice define_approximate(Form& form) {
  const Opcode opcode = form.opcode();
  const Type type = form.type();
  const bool ftz = form.take(Modifier::ftz);
  if (opcode == Opcode::scale_for_division) return vectorized<scale_for_division>({!ftz, form.take(Modifier::full)});
  form.take(Modifier::approx);
  if (type == Type::f32) return define_single(opcode, ftz);
  if (type == Type::f64) {
    if (opcode == Opcode::rcp && ftz) return vectorized<on_upper_word<sfu::Rcp>>();
    if (opcode != Opcode::rsqrt) return std::nullopt;
    return ftz ? vectorized<on_upper_word<sfu::Rsqrt>>() : vectorized<double_reciprocal_root>();
  }
  if (opcode == Opcode::ex2) return define_on_halves<sfu::Ex2>(type);
  return opcode == Opcode::tanh ? define_on_halves<sfu::Tanh>(type) : std::nullopt;
}

}  // namespace drywarp::isa
