// A tile's product in the host's vectors. This file is compiled once for each width.
//
// Sums stay in the layout of their fragments. A quad of lanes is then one row and four columns, so for each step of k,
// A is one lane of each quad repeated, and B one quad repeated. The order of the steps does not matter.
#include <utility>

#include "isa/arithmetic/small_float.h"
#include "isa/matrix/tile_product.h"
#include "support/host/vectors.h"

namespace drywarp::isa {
namespace {

using host::FloatPair;
using host::Floats;
using host::Halves;
using host::Ints;
using host::load;
using host::Shorts;
using host::store;
using host::vector_lanes;
using host::Words;
using ptx::Type;

// Exponents have the bias of f32. These two stay far from all others when one is added.
constexpr int16_t exponent_of_zero = -2000;
constexpr int16_t exponent_of_non_finite = 8000;
// Between these, a product that f32 cannot hold is truncated to nothing anyway, and every sum is a normal number.
constexpr int32_t least_usual_top = 127 - 100;
constexpr int32_t greatest_usual_top = 127 + 120;

constexpr unsigned vectors_in_part = warp_size / vector_lanes;

// Calls `visit(index)` with constants.
template <unsigned Count, class Visit>
void unrolled(Visit visit) {
  [&]<unsigned... Index>(std::integer_sequence<unsigned, Index...>) {
    (visit(std::integral_constant<unsigned, Index>{}), ...);
  }(std::make_integer_sequence<unsigned, Count>{});
}

Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }
Ints truncated(Floats values) { return __builtin_convertvector(values, Ints); }

unsigned pairs_of(const ProductForm& form) {
  return (form.dense_depth() * 16 + form.a.bits - 1) >> std::countr_zero(form.a.bits);
}

// Makes numbers of the words of A or B, which `Source` gives as `words(part, vector)`. They go to
// `put(pair, vector, numbers)`, with the pairs from the low bits of all parts first.
template <class Source, class Put>
void decode_words(ElementFormat format, unsigned depth, unsigned vectors, Source words, Put put) {
  const auto for_each_pair = [&](unsigned pairs_in_word, auto decode) {
    for (unsigned within = 0; within < pairs_in_word; ++within) {
      for (unsigned part = 0; part < depth; ++part) {
#pragma GCC unroll 4
        for (unsigned vector = 0; vector < vectors; ++vector)
          put(within * depth + part, vector, decode(words(part, vector) >> within * 2 * format.bits));
      }
    }
  };
  if (format.type == Type::f16) return for_each_pair(1, [](Words pairs) { return host::widen_f16(pairs); });
  if (format.type == Type::bf16)
    return for_each_pair(1, [](Words pairs) { return FloatPair{Floats(pairs << 16), Floats(pairs & 0xffff0000)}; });
  if (format.type == Type::tf32) {
    for (unsigned part = 0; part < depth; part += 2) {
      for (unsigned vector = 0; vector < vectors; ++vector) {
        const auto value = [&](unsigned of) { return Floats(words(of, vector) & ~0U << tf32_unused_bits); };
        put(part / 2, vector, {value(part), part + 1 < depth ? value(part + 1) : Floats{}});
      }
    }
    return;
  }
  const unsigned bits = format.bits, unused = 32 - bits;
  const std::optional<SmallFloat> real = small_float_of(format.type);
  if (!real) {
    const int32_t mask = format.type == Type::s8 || format.type == Type::s4 ? -1 : (1 << bits) - 1;
    const auto value = [=](Words at_top) { return to_floats(Ints(at_top) >> unused & mask); };
    return for_each_pair(16 >> std::countr_zero(bits),
                         [=](Words two) { return FloatPair{value(two << unused), value(two << (unused - bits))}; });
  }
  // Through f16, into which each fits but for the bias.
  const unsigned own_bits = 1 + real->exponent_bits + real->fraction_bits, padding = own_bits < bits ? 2 : 0;
  const unsigned narrower = 5 - real->exponent_bits;
  const auto magnitude_mask = uint16_t(real->nan() << (16 - own_bits));
  const auto nan = uint16_t(format.type == Type::e4m3 ? magnitude_mask : 0xffff);
  const auto rebias = float(1 << (15 - real->bias()));
  for_each_pair(16 >> std::countr_zero(bits), [=](Words two) {
    const Halves at_top = Halves(two << unused >> 16 | two >> bits << unused) << padding,
                 magnitude = at_top & magnitude_mask;
    const auto [low, high] =
        host::widen_f16(Words((at_top & 0x8000) | (magnitude == nan ? 0x7e00 : magnitude >> narrower)));
    return FloatPair{low * rebias, high * rebias};
  });
}

// As two int16 in each lane. With `has_low_bits`, a number whose upper half is zero need not be.
Floats exponents_of(FloatPair numbers, int16_t least, bool has_low_bits) {
  auto magnitudes = Shorts((Words(numbers.low) >> 16 | (Words(numbers.high) & 0xffff0000)) & 0x7fff7fff);
  if (has_low_bits) magnitudes |= (Shorts((Words(numbers.low) & 0xffff) | Words(numbers.high) << 16) != 0) & 1;
  const Shorts exponents =
      magnitudes >= 0x7f80 ? exponent_of_non_finite : host::greater(magnitudes >> 7, Shorts{} + least);
  return Floats(magnitudes == 0 ? exponent_of_zero : exponents);
}

// `line_and_word(lane)` tells what each of a pair's lanes holds.
template <bool Exact, class Pair, size_t Size, class Source, class Place>
void decode_operand(const ProductForm& form, ElementFormat format, const LineScales* scales, Source words,
                    Place line_and_word, std::array<Pair, Size>& pairs) {
  constexpr unsigned lanes = std::tuple_size_v<decltype(Pair::low)>;
  const unsigned depth = form.dense_depth();
  decode_words(format, depth, lanes / vector_lanes, words, [&](unsigned pair, size_t vector, FloatPair numbers) {
    store(&pairs[pair].low[vector * vector_lanes], numbers.low);
    store(&pairs[pair].high[vector * vector_lanes], numbers.high);
  });
  for (unsigned part = 0; form.scales != 0 && part < depth; ++part) {
    std::array<float, lanes> factors;
    for (unsigned lane = 0; lane < lanes; ++lane) {
      const auto [line, word] = line_and_word(lane);
      factors[lane] = scales[line][(4 * part + word) * form.scales >> std::countr_zero(4 * depth)];
    }
    for (unsigned pair = part; pair < pairs_of(form); pair += depth) {
      for (size_t at = 0; at < lanes; at += vector_lanes) {
        for (float* numbers : {&pairs[pair].low[at], &pairs[pair].high[at]})
          store(numbers, load<Floats>(numbers) * load<Floats>(&factors[at]));
      }
    }
  }
  if (!Exact) return;
  const Type ranges_as = form.summation == Summation::as_halves ? Type::f16 : format.type;
  const auto least = int16_t(form.scales != 0 ? 1 : 128 - small_float_of(ranges_as)->bias());
  const bool has_low_bits = form.scales != 0 || format.type == Type::tf32;
  for (Pair& pair : std::span(pairs).first(pairs_of(form))) {
#pragma GCC unroll 4
    for (size_t at = 0; at < lanes; at += vector_lanes)
      store(&pair.exponents[at],
            exponents_of({load<Floats>(&pair.low[at]), load<Floats>(&pair.high[at])}, least, has_low_bits));
  }
}

// The commonest forms have code of their own, in which the compiler knows all of this.
template <Type Element, unsigned Depth, Summation Sums = Summation::usual>
struct Common {
  static constexpr ElementFormat format{Element, Element == Type::f16 || Element == Type::bf16 ? 16 : 8};
  static constexpr Type sum = Element == Type::s8 ? Type::s32 : Type::f32;
  static constexpr ProductForm form{format, format, sum, sum, Depth, Sums};
  static ProductForm of(const ProductForm& /*given*/) { return form; }
};

struct Any {
  static ProductForm of(const ProductForm& given) { return given; }
};

template <bool Exact, class Known>
[[gnu::flatten]] void decode_rows(const ProductForm& given, const TileRows& rows, DecodedRows& decoded) {
  const ProductForm form = Known::of(given);
  const auto words = [&](size_t part, size_t vector) {
    return load<Words>(&(*rows.parts[2 * part + vector / vectors_in_part])[vector % vectors_in_part * vector_lanes]);
  };
  decode_operand<Exact>(
      form, form.a, rows.scales, words, [](unsigned lane) { return std::pair(lane / 4, lane % 4); }, decoded.pairs);
}

// Quad 2t + p has word t of the columns p, 2 + p, 4 + p and 6 + p.
struct alignas(64) ColumnPair {
  Lanes<float> low, high, exponents;
};
using DecodedColumns = std::array<ColumnPair, DecodedRows::max_pairs>;

// As many sums as fit in the host's registers: some vectors of rows, in both parities of columns.
class SumBlock {
 public:
  static constexpr unsigned row_vectors = vector_lanes / 4;
  static constexpr unsigned size = 2 * row_vectors;
  template <class Vector>
  using Each = std::array<Vector, size>;

  SumBlock(const DecodedRows& rows, const DecodedColumns& columns, unsigned first_lane)
      : rows_(rows), columns_(columns), first_lane_(first_lane) {}

  // Of the 64 lanes of the upper and the lower rows.
  unsigned lane_of(unsigned index) const { return first_lane_ + index / 2 * vector_lanes; }
  bool is_doubtful() const { return host::has_sign(doubts_); }

  void add_by_fma(Each<Floats>& sums, unsigned pairs) {
    for (unsigned pair = 0; pair < pairs; ++pair) {
      for_each_product(pair,
                       [&](auto index, Floats a, Floats b) { sums[index] = host::multiply_add(a, b, sums[index]); });
    }
  }

  // Leaves the sums truncated to f32, or with `for_halves` rounded so that they can be rounded again.
  void add_exactly(Each<Floats>& sums, unsigned first_pair, unsigned end_pair, int kept_bits, bool for_halves) {
    const Each<Ints> tops = find_tops(sums, first_pair, end_pair, for_halves ? 127 - 14 : 1);
    Each<Floats> scales;
    Each<Ints> totals;
    unrolled<size>([&](auto index) {
      scales[index] = Floats((254 + kept_bits - tops[index]) << 23);
      totals[index] = truncated(sums[index] * scales[index]);
    });
    // Sixteen terms cannot overflow.
    for (unsigned group = first_pair; group < end_pair; group += 2) {
      Each<Words> parts{};
      for (unsigned pair = group; pair < std::min(group + 2, end_pair); ++pair)
        for_each_product(
            pair, [&](auto index, Floats a, Floats b) { parts[index] += Words(truncated(a * b * scales[index])); });
      unrolled<size>([&](auto index) { totals[index] = checked_sum(totals[index], Ints(parts[index])); });
    }
    const int32_t kept_mask = kept_bits < 23 ? ~0x3ff : ~0;
    unrolled<size>([&](auto index) {
      const Floats whole = host::to_float_toward_zero(totals[index]);
      const Ints bits = for_halves ? Ints(whole) | ((truncated(whole) != totals[index]) & 1) : Ints(whole) & kept_mask;
      sums[index] = Floats(bits) * Floats((254 << 23) - Ints(scales[index]));
    });
  }

  Ints checked_sum(Ints a, Ints b) {
    const auto sum = Ints(Words(a) + Words(b));
    doubts_ |= (a ^ sum) & (b ^ sum);
    return sum;
  }

  // A card's NaN is not the host's.
  void doubt_nans(Floats values) { doubts_ |= 0x7f800000 - (Ints(values) & INT32_MAX); }

 private:
  // Calls `visit(index, a, b)` for each sum, and each of the four words.
  template <class Visit>
  void for_each_step(const float* a, const float* b, Visit visit) const {
    std::array<Floats, row_vectors> rows;
    unrolled<row_vectors>([&](auto vector) { rows[vector] = load<Floats>(a + lane_of(2 * vector)); });
    unrolled<4>([&](auto word) {
      const std::array columns{host::repeat_quad(b + 8 * word), host::repeat_quad(b + 8 * word + 4)};
      unrolled<size>([&](auto index) {
        visit(index, host::fill_quads_from<decltype(word)::value>(rows[index / 2]), columns[index % 2]);
      });
    });
  }

  template <class Visit>
  void for_each_product(unsigned pair, Visit visit) const {
    for_each_step(rows_.pairs[pair].low.data(), columns_[pair].low.data(), visit);
    for_each_step(rows_.pairs[pair].high.data(), columns_[pair].high.data(), visit);
  }

  // The largest exponent of each sum's terms.
  Each<Ints> find_tops(const Each<Floats>& sums, unsigned first_pair, unsigned end_pair, int32_t least_of_sums) {
    Each<Shorts> of_products;
    unrolled<size>([&](auto index) { of_products[index] = Shorts{} + exponent_of_zero; });
    for (unsigned pair = first_pair; pair < end_pair; ++pair) {
      for_each_step(rows_.pairs[pair].exponents.data(), columns_[pair].exponents.data(),
                    [&](auto index, Floats a, Floats b) {
                      of_products[index] = host::greater(of_products[index], Shorts(a) + Shorts(b));
                    });
    }
    Each<Ints> tops;
    unrolled<size>([&](auto index) {
      const Shorts both = host::greater(of_products[index], Shorts(Words(of_products[index]) << 16));
      const Ints magnitude = Ints(sums[index]) & INT32_MAX;
      Ints top = (Ints(both) >> 16) - 127;
      top = magnitude != 0 ? host::greater(top, host::greater(magnitude >> 23, Ints{} + least_of_sums)) : top;
      tops[index] = top < exponent_of_zero / 2 ? least_usual_top : top;
      doubts_ |= (tops[index] - least_usual_top) | (greatest_usual_top - tops[index]);
    });
    return tops;
  }

  const DecodedRows& rows_;
  const DecodedColumns& columns_;
  unsigned first_lane_;
  Ints doubts_{};  // in their signs
};

// To nearest, and never to a negative zero.
Words round_to_halves(Floats low, Floats high) {
  const auto pairs = Halves(host::narrow_to_f16(low) | host::narrow_to_f16(high) << 16);
  return Words(pairs == 0x8000 ? 0 : pairs);
}

void widen_into(SumBlock::Each<Floats>& sums, unsigned index, Words pairs) {
  const auto [low, high] = host::widen_f16(pairs);
  sums[index] = low;
  sums[index + 1] = high;
}

template <bool Exact, Type Sum>
void add_reals(const ProductForm& form, SumBlock& block, SumBlock::Each<Floats>& sums) {
  const unsigned pairs = pairs_of(form);
  if (!Exact) {
    block.add_by_fma(sums, pairs);
    return unrolled<SumBlock::size>([&](auto index) { block.doubt_nans(sums[index]); });
  }
  const bool as_halves = form.summation == Summation::as_halves;
  SumBlock::Each<Floats> c;
  if (as_halves) c = std::exchange(sums, {});
  for (unsigned first = 0, count = as_halves ? pairs / 2 : pairs; first < pairs; first += count) {
    block.add_exactly(sums, first, first + count, form.summation == Summation::coarse ? 13 : 25, Sum == Type::f16);
    if (Sum != Type::f16 || !as_halves) continue;
    unrolled<SumBlock::row_vectors>(
        [&](auto row) { widen_into(sums, 2 * row, round_to_halves(sums[2 * row], sums[2 * row + 1])); });
  }
  if (as_halves) unrolled<SumBlock::size>([&](auto index) { block.doubt_nans(sums[index] += c[index]); });
}

template <bool Exact, Type Sum>
bool add_tile(const ProductForm& form, const DecodedRows& rows, const DecodedColumns& columns, const TileSums& c,
              const TileSums& d) {
  constexpr unsigned parities = Sum == Type::f16 ? 1 : 2;
  std::array<std::array<Words, vectors_in_part>, size_t{2} * parities> results;
  for (unsigned first = 0; first < 2 * warp_size; first += SumBlock::row_vectors * vector_lanes) {
    SumBlock block(rows, columns, first);
    const auto register_of = [&](unsigned index) {
      return block.lane_of(index) / warp_size * parities + index % parities;
    };
    const auto start = [&](unsigned index) {
      return load<Words>(&(*c[register_of(index)])[block.lane_of(index) % warp_size]);
    };
    const auto finish = [&](unsigned index, auto value) {
      results[register_of(index)][block.lane_of(index) % warp_size / vector_lanes] = Words(value);
    };
    SumBlock::Each<Floats> sums{};
    if constexpr (Sum == Type::s32) {
      block.add_by_fma(sums, pairs_of(form));  // which is exact for so few small integers
      unrolled<SumBlock::size>(
          [&](auto index) { finish(index, block.checked_sum(Ints(start(index)), truncated(sums[index]))); });
      if (!form.saturates) continue;
    } else if constexpr (Sum == Type::f16) {
      unrolled<SumBlock::row_vectors>([&](auto row) { widen_into(sums, 2 * row, start(2 * row)); });
      add_reals<Exact, Sum>(form, block, sums);
      unrolled<SumBlock::row_vectors>(
          [&](auto row) { finish(2 * row, round_to_halves(sums[2 * row], sums[2 * row + 1])); });
    } else {
      unrolled<SumBlock::size>([&](auto index) { sums[index] = Floats(start(index)); });
      add_reals<Exact, Sum>(form, block, sums);
      unrolled<SumBlock::size>([&](auto index) { finish(index, sums[index]); });
    }
    if (block.is_doubtful()) return false;
  }
  unrolled<2 * parities * vectors_in_part>([&](auto at) {
    store(&(*d[at / vectors_in_part])[at % vectors_in_part * vector_lanes],
          results[at / vectors_in_part][at % vectors_in_part]);
  });
  return true;
}

template <bool Exact, class Known>
[[gnu::flatten]] bool multiply_tile(const ProductForm& given, const DecodedRows& rows, const TileColumns& columns,
                                    const TileSums& c, const TileSums& d) {
  const ProductForm form = Known::of(given);
  DecodedColumns decoded;
  decode_operand<Exact>(
      form, form.b, columns.scales,
      [&](size_t part, size_t vector) { return host::transpose_quads(columns.parts[part])[vector]; },
      [](unsigned lane) { return std::pair(lane % 4 * 2 + lane / 4 % 2, lane / 8); }, decoded);
  if (!Exact && form.d == Type::s32) return add_tile<false, Type::s32>(form, rows, decoded, c, d);
  return form.d == Type::f16 ? add_tile<Exact, Type::f16>(form, rows, decoded, c, d)
                             : add_tile<Exact, Type::f32>(form, rows, decoded, c, d);
}

template <bool Exact, class... Commons>
VectorProduct choose(const ProductForm& form) {
  VectorProduct chosen{decode_rows<Exact, Any>, multiply_tile<Exact, Any>};
  ((chosen =
        form == Commons::form ? VectorProduct{decode_rows<Exact, Commons>, multiply_tile<Exact, Commons>} : chosen),
   ...);
  return chosen;
}

}  // namespace

template <>
VectorProduct vector_product<vector_lanes>(ProductForm form, bool is_exact) {
  using enum Type;
  if (is_exact && form.d != s32)
    return choose<true, Common<f16, 2>, Common<bf16, 2>, Common<e4m3, 2, Summation::coarse>>(form);
  form.summation = Summation::usual;
  return choose<false, Common<f16, 2>, Common<bf16, 2>, Common<e4m3, 2>, Common<s8, 1>, Common<s8, 2>>(form);
}

}  // namespace drywarp::isa
