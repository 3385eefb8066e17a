// Arithmetic on f16 and bf16, singly and in pairs.
#include "isa/arithmetic/small_float.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Opcode;

struct Mode {
  bool pair : 1 = false;
  bool ftz : 1 = false;
  bool saturated = false;
  bool rectified = false;
  bool clears_out_of_bounds = false;
  Extremum extremum;
};

// Doubles hold every product exactly.
double add(Mode /*mode*/, double a, double b) { return add_to_odd(a, b); }
double subtract(Mode /*mode*/, double a, double b) { return add_to_odd(a, -b); }
double multiply(Mode /*mode*/, double a, double b) { return a * b; }
double multiply_add(Mode /*mode*/, double a, double b, double c) { return add_to_odd(a * b, c); }
double negate(Mode /*mode*/, double a) { return -a; }
double absolute(Mode /*mode*/, double a) { return std::abs(a); }
double least(Mode /*mode*/, double a, double b) { return lesser(a, b); }
double greatest(Mode /*mode*/, double a, double b) { return greater(a, b); }
double extremum(Mode mode, double a, double b) { return mode.extremum.choose(float(a), float(b)); }

// With .oob, a factor that a tensor copy has filled in makes the result 0.
bool has_out_of_bounds_factor(uint32_t a, uint32_t b, uint32_t /*c*/) {
  constexpr uint32_t fill = 0x7ff7;
  return (a & 0x7fff) == fill || (b & 0x7fff) == fill;
}

template <SmallFloat Format, auto F, class... Words>
uint32_t on_elements(Mode mode, Words... words) {
  uint32_t packed = 0;
  for (unsigned shift = 0; shift < (mode.pair ? 32 : 16); shift += 16) {
    if constexpr (sizeof...(Words) == 3) {
      if (mode.clears_out_of_bounds && has_out_of_bounds_factor(words >> shift...)) continue;
    }
    double value = F(mode, Format.decode(Format.flush(words >> shift, mode.ftz))...);
    if (mode.saturated) value = saturate_unit(value);
    if (mode.rectified && value <= 0) value = 0;
    // As in single precision, a result is flushed if it would be below the normal range with all its precision.
    if (mode.ftz && (Format.encode(2 * value) & Format.nan()) < 2 * Format.least_normal()) value *= 0;
    packed |= Format.encode(value) << shift;
  }
  return packed;
}

// Without modifiers, which is how CUDA's operators use them.
template <SmallFloat Format, auto F, bool Pair, class... Words>
uint32_t on_plain_elements(Words... words) {
  const auto compute = [&](unsigned shift) {
    return Format.encode_nearest(narrow_to_odd(F({}, Format.decode(words >> shift)...)));
  };
  return compute(0) | (Pair ? compute(16) << 16 : 0);
}

template <SmallFloat Format, auto F, class... Words>
Definition define_rounded(Mode mode) {
  if (mode.ftz || mode.saturated || mode.rectified || mode.clears_out_of_bounds)
    return lanewise<on_elements<Format, F, Words...>>(mode);
  return mode.pair ? vectorized<on_plain_elements<Format, F, true, Words...>>()
                   : vectorized<on_plain_elements<Format, F, false, Words...>>();
}

template <SmallFloat Format>
Choice define_in_format(Form& form) {
  using Word = uint32_t;
  const Opcode opcode = form.opcode();
  Mode mode{.pair = is_packed(form.type())};
  if (opcode == Opcode::min || opcode == Opcode::max) {
    mode.extremum = Extremum::take(form);
    mode.ftz = mode.extremum.ftz;
    if (mode.extremum.propagates_nan || mode.extremum.xor_sign)
      return lanewise<on_elements<Format, extremum, Word, Word>>(mode);
    return opcode == Opcode::min ? define_rounded<Format, least, Word, Word>(mode)
                                 : define_rounded<Format, greatest, Word, Word>(mode);
  }
  form.take(Modifier::rn);
  mode.ftz = form.take(Modifier::ftz);
  mode.saturated = form.take(Modifier::sat);
  mode.rectified = form.take(Modifier::relu);
  mode.clears_out_of_bounds = opcode == Opcode::fma && form.take(Modifier::oob);
  switch (opcode) {
    case Opcode::add: return define_rounded<Format, add, Word, Word>(mode);
    case Opcode::sub: return define_rounded<Format, subtract, Word, Word>(mode);
    case Opcode::mul: return define_rounded<Format, multiply, Word, Word>(mode);
    case Opcode::fma: return define_rounded<Format, multiply_add, Word, Word, Word>(mode);
    case Opcode::neg: return define_rounded<Format, negate, Word>(mode);
    case Opcode::abs: return define_rounded<Format, absolute, Word>(mode);
    default: return std::nullopt;
  }
}

}  // namespace

Choice define_half(Form& form) {
  if (form.instruction().types.size() != 1) return std::nullopt;
  const bool is_f16 = form.type() == ptx::Type::f16 || form.type() == ptx::Type::f16x2;
  return is_f16 ? define_in_format<f16_format>(form) : define_in_format<bf16_format>(form);
}

}  // namespace drywarp::isa
