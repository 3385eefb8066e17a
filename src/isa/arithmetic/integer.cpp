// Integer arithmetic. It wraps, so it is done on unsigned types wherever a signed one could overflow.
#include "isa/types.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Opcode;
using ptx::Type;

template <class T>
T add(T a, T b) {
  return a + b;
}
template <class T>
T subtract(T a, T b) {
  return a - b;
}
template <class T>
T negate(T a) {
  return T{0} - a;
}
template <class T>
T absolute(T a) {
  return a < 0 ? T(negate(Unsigned<T>(a))) : a;
}
template <class T>
T minimum(T a, T b) {
  return a < b ? a : b;
}
template <class T>
T maximum(T a, T b) {
  return a < b ? b : a;
}
template <class T>
T multiply_low(T a, T b) {
  return a * b;
}
template <class T>
Wide<T> multiply_wide(T a, T b) {
  return Wide<T>(a) * Wide<T>(b);
}
template <class T>
T multiply_high(T a, T b) {
  return T(multiply_wide(a, b) >> bits_of<T>);
}
template <class T>
T multiply_add_low(T a, T b, T c) {
  return a * b + c;
}

template <class T>
Unsigned<T> multiply_add_high(T a, T b, Unsigned<T> c) {
  return Unsigned<T>(multiply_high(a, b)) + c;
}

template <class T>
Wide<Unsigned<T>> multiply_add_wide(T a, T b, Wide<Unsigned<T>> c) {
  return c + multiply_wide(a, b);
}

template <class T>
T add_saturated(T a, T b) {
  return saturate<T>(std::conditional_t<sizeof(T) < 4, int32_t, int64_t>{a} + b);
}
template <class T>
T subtract_saturated(T a, T b) {
  return saturate<T>(std::conditional_t<sizeof(T) < 4, int32_t, int64_t>{a} - b);
}
int32_t multiply_add_saturated(int32_t a, int32_t b, int32_t c) { return add_saturated(multiply_high(a, b), c); }

template <class T>
Unsigned<T> add_absolute_difference(T a, T b, Unsigned<T> c) {
  return c + Unsigned<T>(maximum(a, b)) - Unsigned<T>(minimum(a, b));
}

// Doubles hold every quotient of words closely enough to truncate, and vector units divide only those.
template <class T>
T divide(T a, T b) {
  const bool negates = std::is_signed_v<T> && b == T(-1);  // the host would trap on the least integer
  const T divisor = b == 0 || negates ? T{1} : b;
  const T quotient = sizeof(T) <= 4 ? T(double(a) / double(divisor)) : T(a / divisor);
  return b == 0 ? T(-1) : negates ? T(negate(Stored<T>(a))) : quotient;
}

template <class T>
T remainder(T a, T b) {
  const T left = T(Stored<T>(a) - Stored<T>(divide(a, b)) * Stored<T>(b));
  return b == 0 ? T(-1) : left;
}

struct Product24 {
  bool high = false;
  bool saturated = false;
};

template <class T>
T multiply24(Product24 part, T a, T b) {
  const auto low24 = [](T value) { return T(T(uint32_t(value) << 8) >> 8); };
  return T(multiply_wide(low24(a), low24(b)) >> (part.high ? 16 : 0));
}

template <class T>
uint32_t multiply_add24(Product24 part, T a, T b, T c) {
  const T product = multiply24(part, a, b);
  return part.saturated ? uint32_t(add_saturated(int32_t(product), int32_t(c))) : uint32_t(product) + uint32_t(c);
}

struct DotProduct {
  bool signed_a = false;
  bool signed_b = false;
  uint8_t first_b = 0;
};

// dp4a where a's elements are bytes, dp2a where they are halves. Those of b are always bytes.
template <class Element>
uint32_t dot_product(DotProduct form, uint32_t a, uint32_t b, uint32_t c) {
  for (unsigned index = 0; index < 4 / sizeof(Element); ++index) {
    const int32_t x = form.signed_a ? element<std::make_signed_t<Element>>(a, index) : element<Element>(a, index);
    const unsigned b_index = form.first_b + index;
    const int32_t y = form.signed_b ? element<int8_t>(b, b_index) : element<uint8_t>(b, b_index);
    c += uint32_t(x * y);
  }
  return c;
}

template <class T, T (*F)(T, T)>
T rectified(T a, T b) {
  return maximum(F(a, b), T{0});
}

template <class T, T (*F)(T, T)>
uint32_t on_each(uint32_t a, uint32_t b) {
  uint32_t packed = 0;
#pragma GCC unroll 4
  for (unsigned index = 0; index < 4 / sizeof(T); ++index)
    packed |= uint32_t{Unsigned<T>(F(element<T>(a, index), element<T>(b, index)))} << index * bits_of<T>;
  return packed;
}

template <class T>
uint32_t negate_each(uint32_t a) {
  return on_each<T, subtract<T>>(0, a);
}

template <class T>
Choice define_packed(Form& form) {
  const bool saturates = (form.opcode() == Opcode::add || form.opcode() == Opcode::sub) && form.take(Modifier::sat);
  const auto rectifies = [&] { return std::is_signed_v<T> && form.take(Modifier::relu); };
  switch (form.opcode()) {
    case Opcode::add: return saturates ? vectorized<on_each<T, add_saturated<T>>>() : vectorized<on_each<T, add<T>>>();
    case Opcode::sub:
      return saturates ? vectorized<on_each<T, subtract_saturated<T>>>() : vectorized<on_each<T, subtract<T>>>();
    case Opcode::min:
      return rectifies() ? vectorized<on_each<T, rectified<T, minimum<T>>>>() : vectorized<on_each<T, minimum<T>>>();
    case Opcode::max:
      return rectifies() ? vectorized<on_each<T, rectified<T, maximum<T>>>>() : vectorized<on_each<T, maximum<T>>>();
    case Opcode::neg: return vectorized<negate_each<T>>();
    default: return std::nullopt;
  }
}

template <bool High>
uint64_t multiply_add_carryless(uint64_t a, uint64_t b, uint64_t c) {
  __uint128_t product = 0;
  for (; a != 0; a &= a - 1) product ^= __uint128_t{b} << std::countr_zero(a);
  return uint64_t(product >> (High ? 64 : 0)) ^ c;
}

template <bool Maximum, class T>
constexpr auto extremum = Maximum ? maximum<T> : minimum<T>;

template <bool Maximum>
Choice define_extremum(Form& form) {
  const Type type = form.type();
  if (type == Type::s32 && form.take(Modifier::relu))
    return vectorized<rectified<int32_t, extremum<Maximum, int32_t>>>();
  return by_type(Integers{}, type, []<class T> { return vectorized<extremum<Maximum, T>>(); });
}

using Widenable = List<uint16_t, int16_t, uint32_t, int32_t>;

Choice define_multiply(Form& form) {
  const Type type = form.type();
  if (form.take(Modifier::lo)) return by_storage(type, []<class T> { return vectorized<multiply_low<T>>(); });
  if (form.take(Modifier::hi)) return by_type(Integers{}, type, []<class T> { return vectorized<multiply_high<T>>(); });
  if (!form.take(Modifier::wide)) return std::nullopt;
  return by_type(Widenable{}, type, []<class T> { return vectorized<multiply_wide<T>>(); });
}

Choice define_multiply_add(Form& form) {
  const Type type = form.type();
  if (form.take(Modifier::lo)) return by_storage(type, []<class T> { return vectorized<multiply_add_low<T>>(); });
  if (form.take(Modifier::hi)) {
    if (type == Type::s32 && form.take(Modifier::sat)) return lanewise<multiply_add_saturated>();
    return by_type(Integers{}, type, []<class T> { return lanewise<multiply_add_high<T>>(); });
  }
  if (!form.take(Modifier::wide)) return std::nullopt;
  return by_type(Widenable{}, type, []<class T> { return vectorized<multiply_add_wide<T>>(); });
}

Choice define_product24(Form& form) {
  const auto half = form.take_one_of({Modifier::lo, Modifier::hi});
  if (!half) return std::nullopt;
  const bool adds = form.opcode() == Opcode::mad24;
  const Product24 part{half == Modifier::hi, adds && form.type() == Type::s32 && form.take(Modifier::sat)};
  return by_type(WordIntegers{}, form.type(),
                 [&]<class T> { return adds ? lanewise<multiply_add24<T>>(part) : lanewise<multiply24<T>>(part); });
}

Choice define_dot_product(Form& form) {
  const auto& types = form.instruction().types;
  if (types.size() != 2) return std::nullopt;
  DotProduct product{ptx::is_signed(types[0]), ptx::is_signed(types[1])};
  if (form.opcode() == Opcode::dp4a) return vectorized<dot_product<uint8_t>>(product);
  if (form.take_one_of({Modifier::lo, Modifier::hi}) == Modifier::hi) product.first_b = 2;
  return lanewise<dot_product<uint16_t>>(product);
}

template <auto F, class T>
Definition vectorized_for_words() {
  if constexpr (sizeof(T) == 4) {
    return vectorized<F>();
  } else {
    return lanewise<F>();
  }
}

}  // namespace

Choice define_integer(Form& form) {
  const Type type = form.type();
  if (type == Type::u8x4) return define_packed<uint8_t>(form);
  if (type == Type::s8x4) return define_packed<int8_t>(form);
  if (type == Type::u16x2) return define_packed<uint16_t>(form);
  if (type == Type::s16x2) return define_packed<int16_t>(form);
  if (!ptx::is_integer(type)) return std::nullopt;
  switch (form.opcode()) {
    case Opcode::min: return define_extremum<false>(form);
    case Opcode::max: return define_extremum<true>(form);
    case Opcode::clmad:
      if (type != Type::u64) return std::nullopt;
      if (form.take(Modifier::lo)) return lanewise<multiply_add_carryless<false>>();
      return form.take(Modifier::hi) ? Choice(lanewise<multiply_add_carryless<true>>()) : std::nullopt;
    case Opcode::add:
      if (form.take(Modifier::sat))
        return by_type(WordIntegers{}, type, []<class T> { return lanewise<add_saturated<T>>(); });
      return by_storage(type, []<class T> { return vectorized<add<T>>(); });
    case Opcode::sub:
      if (type == Type::s32 && form.take(Modifier::sat)) return lanewise<subtract_saturated<int32_t>>();
      return by_storage(type, []<class T> { return vectorized<subtract<T>>(); });
    case Opcode::neg: return by_storage(type, []<class T> { return vectorized<negate<T>>(); });
    case Opcode::abs: return by_type(SignedIntegers{}, type, []<class T> { return vectorized<absolute<T>>(); });
    case Opcode::mul: return define_multiply(form);
    case Opcode::mad: return define_multiply_add(form);
    case Opcode::mul24:
    case Opcode::mad24: return define_product24(form);
    case Opcode::dp2a:
    case Opcode::dp4a: return define_dot_product(form);
    case Opcode::sad: return by_type(Integers{}, type, []<class T> { return lanewise<add_absolute_difference<T>>(); });
    case Opcode::div: return by_type(Integers{}, type, []<class T> { return vectorized_for_words<divide<T>, T>(); });
    case Opcode::rem: return by_type(Integers{}, type, []<class T> { return vectorized_for_words<remainder<T>, T>(); });
    default: return std::nullopt;
  }
}

}  // namespace drywarp::isa
