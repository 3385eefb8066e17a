// The core of the special function unit: a table of quadratics, evaluated in fixed point with a truncating squarer.
//
// The definitions and the JIT run the same code. A `Word` is either a uint32_t, or a value of the JIT's, whose
// operators and whose overloads of the functions below emit instructions.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>
#include <utility>

namespace drywarp::isa::sfu {

inline uint32_t like(uint32_t /*model*/, uint32_t constant) { return constant; }
inline float as_real(uint32_t bits) { return std::bit_cast<float>(bits); }
inline uint32_t as_word(float value) { return std::bit_cast<uint32_t>(value); }
// These two convert signed integers.
inline float to_real(uint32_t integer) { return float(int32_t(integer)); }
inline uint32_t to_word(float value) { return uint32_t(int32_t(value)); }
inline float multiply_add(float a, float b, float c) { return std::fma(a, b, c); }
inline uint32_t shift_signed(uint32_t value, uint32_t amount) { return uint32_t(int32_t(value) >> amount); }
inline uint16_t low_half(uint32_t value) { return uint16_t(value); }
inline uint32_t widen(uint16_t value) { return value; }
inline uint16_t high_product(uint16_t a, uint16_t b) { return uint16_t(uint32_t{a} * b >> 16); }
// The index wraps. The size is a power of two.
template <size_t Size>
uint32_t look_up(const std::array<uint32_t, Size>& table, uint32_t index) {
  return table[int32_t(index % Size)];
}
template <class T>
  requires std::is_arithmetic_v<T>
T choose(bool condition, T chosen, T other) {
  return condition ? chosen : other;
}

template <size_t Segments>
struct Table {
  std::array<uint32_t, Segments> constants;  // without their low ten bits
  std::array<uint32_t, Segments> slopes;     // magnitudes: 17 bits of the linear one above 15 of the quadratic one
  uint32_t low_bits = 0;                     // of every constant
  bool falls = false;
  bool is_concave = false;
};

// The constant and the slopes.
template <size_t Segments>
std::pair<uint32_t, uint32_t> look_up(const Table<Segments>& table, uint32_t segment) {
  return {look_up(table.constants, segment), look_up(table.slopes, segment)};
}

// A sum has up to 41 bits.
template <class Word>
struct Sum {
  static constexpr uint32_t low_bits = 10;
  Word high;
  Word low;
};

// The square of the low 17 bits, over 2^19. The squarer leaves out each partial product that weighs less than that, so
// all those of the last two bits. What is left fits in 16 bits, of which a vector holds twice as many.
template <class Word>
Word truncated_square(Word offset) {
  const auto x = low_half(offset >> 2);
  using Half = std::remove_const_t<decltype(x)>;
  const Half upper(x & 0x7f00), lower((x & 0xff) << 2);
  const auto row = [&](int bit) { return high_product(Half(x & 1 << bit), lower); };
  return widen(Half(high_product(upper, Half(upper + upper)) + (row(8) + row(9) + row(10) + row(11)) +
                    (row(12) + row(13) + row(14))));
}

// Only the low 17 bits of `offset` count.
template <class Word, size_t Segments>
Sum<Word> interpolate(const Table<Segments>& table, Word segment, Word offset) {
  const auto [constant, slopes] = look_up(table, segment);
  const Word linear = slopes >> 15;
  const Word coarse = linear * (offset >> 10 & 0x7f), fine = linear * (offset & 0x3ff);
  const Word curve = (slopes & 0x7fff) * truncated_square(offset);
  const Word straight = table.falls ? table.low_bits - fine : table.low_bits + fine;
  const Word low = table.is_concave ? straight - curve : straight + curve;
  const Word high = constant + shift_signed(low, Sum<Word>::low_bits);
  return {table.falls ? high - coarse : high + coarse, low & 0x3ff};
}

// The bits of the float next below `high * 2^low_bits + low`. Both parts are below 2^24.
template <class Word>
Word truncate_to_real(Word high, Word low, uint32_t low_bits) {
  const auto large = to_real(high) * float(1U << low_bits), small = to_real(low);
  const auto nearest = large + small;
  return as_word(nearest) - (as_word(small - (nearest - large)) >> 31);
}

template <class Word>
Word truncate_to_real(Sum<Word> sum) {
  return truncate_to_real(sum.high >> 8, (sum.high & 0xff) << Sum<Word>::low_bits | sum.low, Sum<Word>::low_bits + 8);
}

}  // namespace drywarp::isa::sfu
