// The functions of the special function unit, on the bits of floats: how each reduces its argument to a table's range,
// and makes a float of the sum. Each is right where its `covers` holds, and safe on any bits.
#pragma once

#include <numbers>

#include "isa/arithmetic/special_function_tables.h"

namespace drywarp::isa::sfu {

inline constexpr uint32_t sign = 0x80000000, magnitude = ~sign, infinity = 0x7f800000;
inline constexpr uint32_t binade = 1U << 23, fraction = binade - 1;

// The bits of 2^exponent.
constexpr uint32_t power(int exponent) { return uint32_t(127 + exponent) * binade; }

template <class Word>
auto is_positive_and_normal(Word x) {
  return x - binade < infinity - binade;
}

struct Rcp {
  template <class Word>
  static auto covers(Word x) {
    return (x & magnitude) - binade < power(126) - binade + 1;
  }
  template <class Word>
  static Word of(Word x) {
    return (interpolate(rcp_table, x >> 16, x << 1).high >> 6) + power(125) - (x & ~fraction);
  }
};

// The tables of the two roots span two binades.
struct Rsqrt {
  template <class Word>
  static auto covers(Word x) {
    return is_positive_and_normal(x);
  }
  template <class Word>
  static Word of(Word x) {
    const Word from_one = x - power(0);
    const Word significand = interpolate(rsqrt_table, from_one >> 17, x).high >> 6;
    const Word exact = like(x, 2 * binade);  // for the powers of 4
    return choose((from_one << 8) == 0, exact, significand) + power(-2) - (shift_signed(from_one, 1) & ~fraction);
  }
};

struct Sqrt {
  template <class Word>
  static auto covers(Word x) {
    return is_positive_and_normal(choose(x == 0, x + binade, x));
  }
  template <class Word>
  static Word of(Word x) {
    const Word from_one = x - power(0);
    const Word significand = interpolate(sqrt_table, from_one >> 17, x).high >> 7;
    return choose(x == 0, x, significand + power(-1) + (shift_signed(from_one, 1) & ~fraction));
  }
};

// The exponent and 36 bits of the sum make one number, whose magnitude is taken by ones' complement.
struct Lg2 {
  template <class Word>
  static auto covers(Word x) {
    return is_positive_and_normal(x);
  }
  template <class Word>
  static Word of(Word x) {
    const Sum<Word> sum = interpolate(lg2_table, x >> 17, x);
    const Word high = (shift_signed(x - power(0), 23) << 16) + (sum.high >> 12), low = sum.high << 8 | sum.low >> 2;
    const Word negative = shift_signed(high, 31);
    const auto size = as_real(truncate_to_real(high ^ negative, (low ^ negative) & 0xfffff, 20)) * 0x1p-36F;
    return choose(x == power(0), like(x, 0), as_word(size) | (negative & sign));
  }
};

// The argument is cut to 23 fractional bits, and a negative one that has any is negated by ones' complement. A result
// that would be subnormal is 0.
struct Ex2 {
  template <class Word>
  static auto covers(Word x) {
    return (x & magnitude) < infinity + 1;
  }
  template <class Word>
  static Word of(Word x) {
    const Word size = choose((x & magnitude) < power(7), x & magnitude, like(x, power(7)));
    const Word cut = to_word(as_real(size) * 0x1p23F);
    const Word negative = shift_signed(x, 31);
    const Word fixed = choose((cut & fraction) == 0, (cut ^ negative) - negative, cut ^ negative);
    const Word result = (interpolate(ex2_table, fixed >> 17, fixed).high >> 5) + power(-1) + (fixed & ~fraction);
    return choose(x < as_word(-126.0F) + 1, result, like(x, 0));
  }
};

// The angle is multiplied by 1/2π, toward zero, and 25 fractional bits of those turns are kept. The table spans a
// quarter of a turn, and is read backward by ones' complement.
template <bool IsCosine>
struct Sinusoid {
  template <class Word>
  static auto covers(Word x) {
    return (x & magnitude) < infinity;
  }
  template <class Word>
  static Word of(Word x) {
    // From 2^30 on, all angles are whole turns.
    const auto angle = as_real(choose((x & magnitude) < power(30), x & magnitude, like(x, power(30))));
    const auto factor = as_real(like(x, as_word(std::numbers::inv_pi_v<float> / 2)));
    const auto nearest = angle * factor;
    const auto is_too_large = as_word(multiply_add(angle, factor, -nearest)) >> 31;
    const auto turns = as_real(choose(as_word(nearest) == 0, like(x, 0), as_word(nearest) - is_too_large));
    const Word fixed = to_word((turns - to_real(to_word(turns))) * 0x1p25F) + (IsCosine ? binade : 0);
    const Word folded = fixed ^ shift_signed(fixed << 8, 31);
    const auto size = as_real(truncate_to_real(interpolate(sin_table, folded >> 17, folded))) * 0x1p-38F;
    return as_word(size) | ((IsCosine ? fixed << 7 : fixed << 7 ^ x) & sign);
  }
};
using Sin = Sinusoid<false>;
using Cos = Sinusoid<true>;

struct Tanh {
  template <class Word>
  static auto covers(Word x) {
    return (x & magnitude) < infinity + 1;
  }
  template <class Word>
  static Word of(Word x) {
    const Word size = x & magnitude;
    const Word layout = look_up(tanh_binades, (size - power(-8)) >> 23);
    const Word spread = (x & fraction) << (layout >> 8 & 0xff);
    const Sum<Word> sum = interpolate(tanh_table, (layout >> 16) + (spread >> 23), spread >> 6);
    const Word middle = truncate_to_real(sum) - (layout << 23 & infinity);
    return choose(size < power(-8), size, choose(size < power(3), middle, like(x, power(0)))) | (x & sign);
  }
};

}  // namespace drywarp::isa::sfu
