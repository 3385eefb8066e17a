// The .approx instructions. They are at least as close to the true value as the manual promises, so their last bits
// may differ from a card's; zeros, infinities and NaNs do not.
#include "isa/small_float.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Opcode;
using ptx::Type;

// Every expf() ends in this, so it is a polynomial that vectorizes and not a library call.
float power_of_two(float x) {
  constexpr double ln2 = 0.6931471805599453;
  constexpr double integer_shift = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
  const double bounded = x < -160 ? -160 : x > 130 ? 130 : x;
  const double shifted = bounded + integer_shift;
  const double r = (bounded - (shifted - integer_shift)) * ln2;
  const double tail = 1.0 / 120 + r * (1.0 / 720 + r * (1.0 / 5040 + r * (1.0 / 40320)));
  const double series = 1 + r * (1 + r * (1.0 / 2 + r * (1.0 / 6 + r * (1.0 / 24 + r * tail))));
  return float(series * std::bit_cast<double>((std::bit_cast<uint64_t>(shifted) + 1023) << 52));
}

float logarithm(float x) { return std::log2(x); }
float sine(float x) { return std::sin(flush(x)); }
float cosine(float x) { return std::cos(x); }
float hyperbolic_tangent(float x) { return std::tanh(x); }
float square_root(float x) { return std::sqrt(x); }
float reciprocal(float x) { return 1 / x; }
float reciprocal_root(float x) { return float(1 / std::sqrt(double{x})); }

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
    case Opcode::lg2: return lanewise<on_single<logarithm>>(mode);
    case Opcode::sin: return lanewise<on_single<sine>>(mode);
    case Opcode::cos: return lanewise<on_single<cosine>>(mode);
    case Opcode::tanh: return lanewise<on_single<hyperbolic_tangent>>(mode);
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
