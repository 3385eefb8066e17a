// Single- and double-precision arithmetic with IEEE rounding.
#include "isa/arithmetic/floating.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Opcode;
using ptx::Type;

// An instruction without modifiers, which most are.
struct Plain {
  template <class T>
  static T input(T value) {
    return value;
  }
  template <class T>
  static T output(T value, T /*doubled*/ = 1) {
    return value;
  }
};

struct Modified : HostRounding {
  bool ftz = false;
  bool saturated = false;

  float input(float value) const { return flush(value, ftz); }
  // A card also flushes a result that reaches the least normal number only by the coarser rounding of subnormals.
  // Computing twice the result, which has all its precision there, tells.
  float output(float value, float doubled = 1) const {
    const bool tiny = std::max(std::abs(value), std::abs(doubled)) < float(ftz) * 0x1p-125F;
    value = flush(tiny ? value * 0 : value, ftz);
    const uint32_t flushed = to_stored(value), clamped = to_stored(saturate_unit(value));
    return from_stored<float>(flushed ^ ((flushed ^ clamped) & -uint32_t{saturated}));
  }
  static double input(double value) { return value; }
  static double output(double value, double /*doubled*/ = 1) { return value; }
};

template <class T, class Mode>
T add(Mode mode, T a, T b) {
  return mode.output(with_card_nan(mode.input(a) + mode.input(b), a, b));
}

template <class T, class Mode>
T subtract(Mode mode, T a, T b) {
  return mode.output(with_card_nan(mode.input(a) - mode.input(b), a, b));
}

template <class T, class Mode>
T multiply(Mode mode, T a, T b) {
  const T x = mode.input(a), y = mode.input(b);
  return mode.output(with_card_nan(x * y, a, b), 2 * x * y);
}

template <class T, class Mode>
T multiply_add(Mode mode, T a, T b, T c) {
  const T x = mode.input(a), y = mode.input(b), z = mode.input(c);
  return mode.output(with_card_nan(std::fma(x, y, z), a, c, b), std::fma(2 * x, y, 2 * z));
}

template <class T, class Mode>
T divide(Mode mode, T a, T b) {
  const T x = mode.input(a), y = mode.input(b);
  return mode.output(with_card_nan(x / y, b, a), 2 * x / y);
}

template <class T, class Mode>
T reciprocal(Mode mode, T a) {
  return divide(mode, T{1}, a);
}

template <class T, class Mode>
T square_root(Mode mode, T a) {
  return with_card_nan(std::sqrt(mode.input(a)), a);
}

template <class T, class Mode>
T absolute(Mode mode, T a) {
  return with_card_nan(std::abs(mode.input(a)), a);
}

template <class T, class Mode>
T negate(Mode mode, T a) {
  return with_card_nan(-mode.input(a), a);
}

template <class T, class Mode>
T minimum(Mode mode, T a, T b) {
  return with_card_nan(lesser(mode.input(a), mode.input(b)), a, b);
}

template <class T, class Mode>
T maximum(Mode mode, T a, T b) {
  return with_card_nan(greater(mode.input(a), mode.input(b)), a, b);
}

float modified_extremum(Extremum extremum, float a, float b) {
  return extremum.choose(flush(a, extremum.ftz), flush(b, extremum.ftz));
}

struct ExtremumOfThree {
  Extremum extremum;
  bool of_magnitudes = false;
};

float extremum_of_three(ExtremumOfThree options, float a, float b, float c) {
  const auto input = [&](float value) { return options.of_magnitudes ? std::abs(value) : value; };
  return modified_extremum(options.extremum, modified_extremum(options.extremum, input(a), input(b)), input(c));
}

template <auto F, class... Pairs>
uint64_t on_pairs(Modified mode, Pairs... pairs) {
  const auto compute = [&](unsigned shift) {
    return uint64_t{to_stored(F(mode, from_stored<float>(uint32_t(pairs >> shift))...))};
  };
  return compute(0) | compute(32) << 32;
}

Choice define_pairs(Form& form) {
  using Pair = uint64_t;
  const Modified mode{{take_rounding(form)}, form.take(Modifier::ftz)};
  switch (form.opcode()) {
    case Opcode::add: return vectorized<on_pairs<add<float, Modified>, Pair, Pair>>(mode);
    case Opcode::sub: return vectorized<on_pairs<subtract<float, Modified>, Pair, Pair>>(mode);
    case Opcode::mul: return vectorized<on_pairs<multiply<float, Modified>, Pair, Pair>>(mode);
    case Opcode::fma: return vectorized<on_pairs<multiply_add<float, Modified>, Pair, Pair, Pair>>(mode);
    default: return std::nullopt;
  }
}

template <class T>
T copy_sign(T sign, T magnitude) {
  return std::copysign(magnitude, sign);
}

struct Test {
  Modifier property = Modifier::number;
};

template <class T>
bool has_property(Test test, T value) {
  switch (test.property) {
    case Modifier::finite: return std::isfinite(value);
    case Modifier::infinite: return std::isinf(value);
    case Modifier::number: return !std::isnan(value);
    case Modifier::notanumber: return std::isnan(value);
    case Modifier::normal: return std::isnormal(value) || value == 0;
    default: return std::fpclassify(value) == FP_SUBNORMAL;
  }
}

Choice define_test(Form& form) {
  const auto property = form.take_one_of({Modifier::finite, Modifier::infinite, Modifier::number, Modifier::notanumber,
                                          Modifier::normal, Modifier::subnormal});
  if (!property) return std::nullopt;
  return by_type(Floats{}, form.type(), [&]<class T> { return lanewise<has_property<T>>({*property}); });
}

template <class T, class Mode>
Choice define_in_mode(Opcode opcode, Mode mode) {
  switch (opcode) {
    case Opcode::add: return vectorized<add<T, Mode>>(mode);
    case Opcode::sub: return vectorized<subtract<T, Mode>>(mode);
    case Opcode::mul: return vectorized<multiply<T, Mode>>(mode);
    case Opcode::fma:
    case Opcode::mad: return vectorized<multiply_add<T, Mode>>(mode);
    case Opcode::div: return vectorized<divide<T, Mode>>(mode);
    case Opcode::rcp: return vectorized<reciprocal<T, Mode>>(mode);
    case Opcode::sqrt: return vectorized<square_root<T, Mode>>(mode);
    default: break;
  }
  // The rest do not round, which leaves no modifier for double precision.
  if constexpr (std::is_same_v<T, float> || std::is_same_v<Mode, Plain>) {
    if (opcode == Opcode::abs) return vectorized<absolute<T, Mode>>(mode);
    if (opcode == Opcode::neg) return vectorized<negate<T, Mode>>(mode);
    if (opcode == Opcode::min) return vectorized<minimum<T, Mode>>(mode);
    if (opcode == Opcode::max) return vectorized<maximum<T, Mode>>(mode);
  }
  return std::nullopt;
}

}  // namespace

Choice define_floating(Form& form) {
  const Opcode opcode = form.opcode();
  const bool single = form.type() == Type::f32;
  if (form.instruction().types.size() != 1) return std::nullopt;
  if (form.type() == Type::f32x2) return define_pairs(form);
  if (single && (opcode == Opcode::min || opcode == Opcode::max) && form.instruction().sources.size() == 3) {
    return vectorized<extremum_of_three>({Extremum::take(form), form.take(Modifier::abs)});
  }
  if (opcode == Opcode::testp) return define_test(form);
  if (opcode == Opcode::copysign)
    return by_type(Floats{}, form.type(), []<class T> { return vectorized<copy_sign<T>>(); });
  if (single && (opcode == Opcode::min || opcode == Opcode::max) &&
      (form.instruction().has(Modifier::propagate_nan) || form.instruction().has(Modifier::xorsign))) {
    return vectorized<modified_extremum>(Extremum::take(form));
  }
  const bool saturates = opcode == Opcode::add || opcode == Opcode::sub || opcode == Opcode::mul ||
                         opcode == Opcode::fma || opcode == Opcode::mad;
  const Modified mode{
      {take_rounding(form)}, single && form.take(Modifier::ftz), single && saturates && form.take(Modifier::sat)};
  const bool plain = mode.rounding == Rounding::nearest_even && !mode.ftz && !mode.saturated;
  return by_type(Floats{}, form.type(),
                 [&]<class T> { return plain ? define_in_mode<T>(opcode, Plain{}) : define_in_mode<T>(opcode, mode); });
}

}  // namespace drywarp::isa
