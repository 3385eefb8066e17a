// cvt, apart from the forms of packed_conversion.cpp. The commonest conversions have loops of their own; the rest
// choose their types as they run.
#include "isa/arithmetic/small_float.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Type;

struct IntegerType {
  uint8_t bits = 32;
  bool is_signed = false;

  static IntegerType of(Type type) { return {uint8_t(info(type).bits), ptx::is_signed(type)}; }

  // Keeps this type's bits of a register, and fills the rest by its signedness.
  template <class T>
  T extend(T value) const {
    const T top = T{1} << (std::min<unsigned>(bits, bits_of<T>) - 1);
    const T sign = is_signed ? top : 0;
    return ((value & (2 * top - 1)) ^ sign) - sign;
  }

  __int128_t value_of(uint64_t stored) const {
    return is_signed ? __int128_t{int64_t(extend(stored))} : extend(stored);
  }
  __int128_t least() const { return is_signed ? -(__int128_t{1} << (bits - 1)) : 0; }
  __int128_t greatest() const { return (__int128_t{1} << (bits - is_signed)) - 1; }
  __int128_t clamp(__int128_t value) const { return std::clamp(value, least(), greatest()); }
};

struct Resizing {
  IntegerType to, from;
};

template <class To, class From>
To resize(Resizing types, From value) {
  return types.to.extend(types.from.extend(To(value)));
}

template <class To, class From>
To resize_saturated(Resizing types, From value) {
  return To(types.to.clamp(types.from.value_of(value)));
}

// cvt.pack puts two saturated integers below what is kept of c.
uint32_t pack_over(IntegerType type, int32_t a, int32_t b, uint32_t c) {
  const auto field = [&](int32_t value) { return uint64_t(type.clamp(value)) & ((uint64_t{1} << type.bits) - 1); };
  return uint32_t((uint64_t{c} << type.bits | field(a)) << type.bits | field(b));
}

uint32_t pack_integers(IntegerType type, int32_t a, int32_t b) { return pack_over(type, a, b, 0); }

struct Conversion {
  Type to = Type::f32;
  Type from = Type::f32;
  Rounding rounding = Rounding::nearest_even;
  bool to_integral = false;
  bool ftz = false;  // applies to f32 alone
  bool saturated = false;
  bool finite = false;
  bool rectified = false;
};

template <class T>
T round_to_integral(T value, Rounding rounding) {
  switch (rounding) {
    case Rounding::toward_zero: return std::trunc(value);
    case Rounding::down: return std::floor(value);
    case Rounding::up: return std::ceil(value);
    default: return std::rint(value);
  }
}

// The value that `nearest` becomes when rounded another way. `excess` has the sign of `nearest` minus the exact value.
template <class T, class Excess>
T redirect(T nearest, Excess excess, Rounding rounding) {
  constexpr T infinity = std::numeric_limits<T>::infinity();
  if (rounding == Rounding::toward_zero) rounding = std::signbit(nearest) ? Rounding::up : Rounding::down;
  if (rounding == Rounding::down && excess > 0) return std::nextafter(nearest, -infinity);
  if (rounding == Rounding::up && excess < 0) return std::nextafter(nearest, infinity);
  return nearest;
}

double read_float(Conversion conversion, uint64_t bits) {
  if (conversion.from == Type::f64) return from_stored<double>(bits);
  if (conversion.from == Type::f32) {
    const auto value = from_stored<float>(bits);
    return conversion.ftz && conversion.to != Type::f16 ? with_card_nan(flush(value)) : value;
  }
  return small_float_of(conversion.from)->decode(bits);
}

uint64_t write_float(Conversion conversion, double value) {
  if (conversion.saturated) value = saturate_unit(value);
  if (conversion.rectified && value <= 0) value = 0;
  if (conversion.to == Type::f64) return to_stored(with_card_nan(value, value));
  if (conversion.to == Type::f32) {
    const auto narrow = [&](double exact) { return redirect(float(exact), float(exact) - exact, conversion.rounding); };
    // As in arithmetic, a result is flushed if it would be below the normal range with all its precision.
    const float rounded = narrow(conversion.ftz && std::abs(narrow(2 * value)) < 0x1p-125F ? value * 0 : value);
    return to_stored(conversion.from == Type::f64 ? rounded : with_card_nan(rounded));
  }
  const SmallFloat format = *small_float_of(conversion.to);
  if (conversion.from == Type::f64 && std::isnan(value)) {
    const auto payload = uint32_t(to_stored(quieted(value)) >> (52 - format.fraction_bits)) & format.nan();
    return payload | (std::signbit(value) ? format.sign_bit() : 0);
  }
  const uint32_t bits = format.encode(value, conversion.rounding, conversion.finite);
  return conversion.to == Type::tf32 ? bits << tf32_unused_bits : bits;
}

template <class To, class From>
To float_to_float(Conversion conversion, From bits) {
  const double value = read_float(conversion, bits);
  return To(write_float(conversion, conversion.to_integral ? round_to_integral(value, conversion.rounding) : value));
}

template <class To, class From>
To integer_to_float(Conversion conversion, From bits) {
  const IntegerType from = IntegerType::of(conversion.from);
  const uint64_t extended = from.extend(uint64_t{bits});
  const double nearest = from.is_signed ? double(int64_t(extended)) : double(extended);
  if (std::abs(nearest) < 0x1p53) return To(write_float(conversion, nearest));
  const __int128_t excess = __int128_t(nearest) - from.value_of(bits);
  if (conversion.to == Type::f64) return To(write_float(conversion, redirect(nearest, excess, conversion.rounding)));
  return To(write_float(conversion, add_to_odd(nearest, -double(int64_t(excess)))));
}

template <class To, class From>
To float_to_integer(Conversion conversion, From bits) {
  const IntegerType to = IntegerType::of(conversion.to);
  const double value = round_to_integral(read_float(conversion, bits), conversion.rounding);
  if (std::isnan(value)) return conversion.from == Type::f64 || to.bits == 64 ? to.extend(To{1} << (to.bits - 1)) : 0;
  if (std::abs(value) < 0x1p63) return To(to.clamp(int64_t(value)));
  return To(value < 0 ? to.least() : value < 0x1p64 ? to.clamp(uint64_t(value)) : to.greatest());
}

// The first source becomes the upper element.
uint32_t floats_to_pair(Conversion conversion, uint32_t upper, uint32_t lower) {
  return float_to_float<uint32_t>(conversion, upper) << 16 | float_to_float<uint32_t>(conversion, lower);
}

template <class To, class From>
To cast(From value) {
  return To(value);
}

template <class From>
int32_t truncate_to_int32(From value) {
  const auto inside = int32_t(std::abs(value) < From{0x1p31} ? value : From{-0x1p31});
  const int32_t bounded = value >= From{0x1p31} ? std::numeric_limits<int32_t>::max() : inside;
  return sizeof(From) == 4 && std::isnan(value) ? 0 : bounded;
}

template <Rounding Mode>
int32_t round_to_int32(float value) {
  return truncate_to_int32(round_to_integral(value, Mode));
}

template <Rounding Mode>
float round_single(float value) {
  return with_card_nan(round_to_integral(value, Mode));
}

float widen_f16(uint32_t bits) { return with_card_nan(f16_format.decode(bits)); }
template <SmallFloat Format>
uint32_t narrow_single(float value) {
  return Format.encode_nearest(value);
}

template <SmallFloat Format>
uint32_t narrow_two(float upper, float lower) {
  return Format.encode_nearest(upper) << 16 | Format.encode_nearest(lower);
}

uint32_t widen_bf16(uint32_t bits) { return bits << 16; }

// A card does this with integer instructions, which treat a NaN as they do an infinity.
template <bool Finite>
uint32_t round_away_to_tf32(uint32_t bits) {
  constexpr uint32_t unit = 1U << tf32_unused_bits;
  const uint32_t rounded = (std::isfinite(from_stored<float>(bits)) ? bits + unit / 2 : bits) & -unit;
  return Finite && !std::isfinite(from_stored<float>(rounded)) ? rounded - unit : rounded;
}

float saturate_single(float value) { return saturate_unit(value); }

template <Rounding Mode>
Definition define_rounding(Type to) {
  return to == Type::f32 ? vectorized<round_single<Mode>>() : vectorized<round_to_int32<Mode>>();
}

Choice define_common(Conversion conversion) {
  const auto is = [&](Type to, Type from) { return conversion.to == to && conversion.from == from; };
  if (is(Type::tf32, Type::f32) && conversion.rounding == Rounding::nearest_away && !conversion.rectified) {
    return conversion.finite ? lanewise<round_away_to_tf32<true>>() : vectorized<round_away_to_tf32<false>>();
  }
  if (conversion.ftz || conversion.finite || conversion.rectified) return std::nullopt;
  if (conversion.saturated) {
    return is(Type::f32, Type::f32) && !conversion.to_integral ? Choice(vectorized<saturate_single>()) : std::nullopt;
  }
  if (conversion.to_integral) {
    if (is(Type::s32, Type::f64) && conversion.rounding == Rounding::toward_zero)
      return vectorized<truncate_to_int32<double>>();
    if (!is(Type::s32, Type::f32) && !is(Type::f32, Type::f32)) return std::nullopt;
    switch (conversion.rounding) {
      case Rounding::toward_zero: return define_rounding<Rounding::toward_zero>(conversion.to);
      case Rounding::down: return define_rounding<Rounding::down>(conversion.to);
      case Rounding::up: return define_rounding<Rounding::up>(conversion.to);
      default: return define_rounding<Rounding::nearest_even>(conversion.to);
    }
  }
  if (conversion.rounding != Rounding::nearest_even) return std::nullopt;
  if (is(Type::f32, Type::s32)) return vectorized<cast<float, int32_t>>();
  if (is(Type::f32, Type::u32)) return vectorized<cast<float, uint32_t>>();
  if (is(Type::f32, Type::u16)) return vectorized<cast<float, uint16_t>>();
  if (is(Type::f64, Type::s32)) return vectorized<cast<double, int32_t>>();
  if (is(Type::f64, Type::u32)) return vectorized<cast<double, uint32_t>>();
  if (is(Type::f64, Type::f32)) return vectorized<cast<double, float>>();
  if (is(Type::f32, Type::f64)) return vectorized<cast<float, double>>();
  if (is(Type::f16, Type::f32)) return vectorized<narrow_single<f16_format>>();
  if (is(Type::bf16, Type::f32)) return vectorized<narrow_single<bf16_format>>();
  if (is(Type::f16x2, Type::f32)) return vectorized<narrow_two<f16_format>>();
  if (is(Type::bf16x2, Type::f32)) return vectorized<narrow_two<bf16_format>>();
  if (is(Type::f32, Type::f16)) return vectorized<widen_f16>();
  if (is(Type::f32, Type::bf16)) return vectorized<widen_bf16>();
  if (is(Type::f32, Type::f32)) return lanewise<cast<uint32_t, uint32_t>>();
  return std::nullopt;
}

Conversion take_conversion(Form& form, Type to, Type from) {
  Conversion conversion{to, from, take_rounding(form)};
  if (form.take(Modifier::rna)) conversion.rounding = Rounding::nearest_away;
  if (const auto integral = form.take_one_of({Modifier::rni, Modifier::rzi, Modifier::rmi, Modifier::rpi})) {
    conversion.to_integral = true;
    if (integral == Modifier::rzi) conversion.rounding = Rounding::toward_zero;
    if (integral == Modifier::rmi) conversion.rounding = Rounding::down;
    if (integral == Modifier::rpi) conversion.rounding = Rounding::up;
  }
  conversion.ftz = form.take(Modifier::ftz);
  conversion.saturated = form.take(Modifier::sat);
  conversion.finite = form.take(Modifier::satfinite);
  conversion.rectified = form.take(Modifier::relu);
  return conversion;
}

bool is_number(Type type) {
  return ptx::is_integer(type) || type == Type::f32 || type == Type::f64 ||
         (small_float_of(type) && info(type).bits >= 16);
}

bool has_narrow_elements(Type type) { return is_packed(type) && info(type).bits / elements_of(type) <= 8; }

template <class To, class From>
Definition define_scalar(Conversion conversion) {
  const bool to_integer = ptx::is_integer(conversion.to);
  if (!ptx::is_integer(conversion.from)) {
    return to_integer ? lanewise<float_to_integer<To, From>>(conversion)
                      : lanewise<float_to_float<To, From>>(conversion);
  }
  if (!to_integer) return lanewise<integer_to_float<To, From>>(conversion);
  const Resizing types{IntegerType::of(conversion.to), IntegerType::of(conversion.from)};
  return conversion.saturated ? lanewise<resize_saturated<To, From>>(types) : vectorized<resize<To, From>>(types);
}

}  // namespace

Choice define_conversion(Form& form) {
  const auto& types = form.instruction().types;
  if (types.size() == 2 && (std::ranges::any_of(types, has_narrow_elements) || form.instruction().has(Modifier::rs)))
    return define_packed_conversion(form);
  if (types.size() < 2 || !is_number(types[0]) || !is_number(types[1])) return std::nullopt;
  const Conversion conversion = take_conversion(form, types[0], types[1]);
  if (form.take(Modifier::pack)) {
    if (info(conversion.to).bits > 16) return std::nullopt;
    const IntegerType type = IntegerType::of(conversion.to);
    return types.size() == 3 ? lanewise<pack_over>(type) : lanewise<pack_integers>(type);
  }
  if (Choice common = define_common(conversion)) return common;
  if (is_packed(conversion.to) || is_packed(conversion.from))
    return conversion.from == Type::f32 ? Choice(lanewise<floats_to_pair>(conversion)) : std::nullopt;

  return by_storage(conversion.to, [&]<class To> {
    return by_storage(conversion.from, [&]<class From> { return define_scalar<To, From>(conversion); });
  });
}

}  // namespace drywarp::isa
