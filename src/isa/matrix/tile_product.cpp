// The definition of a tile's product, one sum at a time. vector_product.cpp gives the same bits faster.
#include "isa/matrix/tile_product.h"

#include "isa/arithmetic/small_float.h"

namespace drywarp::isa {
namespace {

using ptx::Type;

constexpr int least_top = -133;

// The words of a row of A or a column of B.
using Line = std::array<uint32_t, size_t{4} * max_depth>;

uint32_t field_of(const Line& line, unsigned index, unsigned bits) {
  return line[index * bits / 32] >> index * bits % 32 & uint32_t((uint64_t{1} << bits) - 1);
}

void add_field(Line& line, unsigned index, unsigned bits, uint32_t value) {
  line[index * bits / 32] |= value << index * bits % 32;
}

Line line_of(const CoreMatrix* const* parts, size_t step, unsigned depth, size_t line) {
  Line words{};
  for (size_t part = 0; part < depth; ++part) std::memcpy(&words[4 * part], &(*parts[part * step])[4 * line], 16);
  return words;
}

Line row_of(const ProductForm& form, const TileRows& rows, unsigned row) {
  return line_of(&rows.parts[row / 8], 2, form.depth, row % 8);
}

// Where a unit of a sparse row lies in the whole one.
unsigned dense_place(uint64_t indices, unsigned unit) { return unit / 2 * 4 + (indices >> 2 * unit & 3); }

// The part of a column that meets a sparse row.
Line select_units(const ProductForm& form, const Line& column, uint64_t indices) {
  const unsigned bits = form.sparse_unit_bits();
  Line selected{};
  for (unsigned unit = 0; unit < form.depth * 128 / bits; ++unit)
    add_field(selected, unit, bits, field_of(column, dense_place(indices, unit), bits));
  return selected;
}

// A subnormal has the exponent of the least normal number.
struct Term {
  double value;
  int exponent;
};

Term term_of(double value, int least_exponent) {
  return {value, std::max(int(std::bit_cast<uint64_t>(value) >> 52 & 0x7ff) - 1023, least_exponent)};
}

int least_exponent_of(Type type) { return type == Type::f32 ? -126 : 1 - small_float_of(type)->bias(); }

using Terms = std::array<Term, size_t{32} * max_depth>;

void decode_line(const ProductForm& form, ElementFormat format, const Line& line, const LineScales* scales,
                 Terms& terms) {
  const unsigned count = form.depth * 128 / format.bits;
  const std::optional<SmallFloat> real = small_float_of(format.type);
  if (!real) {
    const uint32_t sign = ptx::is_signed(format.type) ? 1U << (format.bits - 1) : 0;
    for (unsigned at = 0; at < count; ++at) terms[at].value = int32_t((field_of(line, at, format.bits) ^ sign) - sign);
    return;
  }
  const unsigned unused = std::countr_zero(format.sign_bits()) - std::countr_zero(real->sign_bit());
  const int least = least_exponent_of(form.scales != 0                         ? Type::f32
                                      : form.summation == Summation::as_halves ? Type::f16
                                                                               : format.type);
  for (unsigned at = 0; at < count; ++at) {
    const double value = real->decode(field_of(line, at, format.bits) >> unused);
    terms[at] = term_of(form.scales != 0 ? value * (*scales)[at * form.scales / count] : value, least);
  }
}

double two_to_the(int exponent) { return std::bit_cast<double>(int64_t{1023 + exponent} << 52); }

// Of the products for which `takes(k)` holds, and `c`.
template <class Takes>
double sum_of(const Terms& a, const Terms& b, unsigned count, Term c, int kept_bits, Takes takes) {
  double plain = c.value;
  int top = c.value != 0 ? c.exponent : least_top;
  for (unsigned k = 0; k < count; ++k) {
    const double product = takes(k) ? a[k].value * b[k].value : 0;
    plain += product;
    if (product != 0) top = std::max(top, a[k].exponent + b[k].exponent);
  }
  if (!std::isfinite(plain)) return plain;
  const double scale = two_to_the(kept_bits - top);
  auto sum = int64_t(c.value * scale);
  for (unsigned k = 0; k < count; ++k) sum += takes(k) ? int64_t(a[k].value * b[k].value * scale) : 0;
  return double(sum) / scale;
}

// Toward zero, except that what is too large becomes an infinity.
uint32_t truncate_to_single(double sum) {
  const auto nearest = float(sum);
  const bool rounded_outward = std::abs(double{nearest}) > std::abs(sum) && std::abs(sum) < 0x1p128;
  return to_stored(with_card_nan(nearest)) - uint32_t{rounded_outward};
}

uint32_t round_sum(const ProductForm& form, double sum) {
  if (form.d == Type::f32) {
    const bool is_coarse = form.summation == Summation::coarse && !std::isnan(sum);
    return truncate_to_single(sum) & (is_coarse ? ~0x3ffU : ~0U);
  }
  if (form.c == Type::f32) return f16_format.encode(from_stored<float>(truncate_to_single(sum)));
  const uint32_t bits = f16_format.encode(sum);
  return bits == f16_format.sign_bit() ? 0 : bits;
}

uint32_t add_reals(const ProductForm& form, const Terms& a, const Terms& b, uint32_t c) {
  const auto value_of = [&](uint32_t bits) {
    return form.c == Type::f16 ? f16_format.decode(bits) : from_stored<float>(bits);
  };
  const auto add_to = [&](uint32_t start, auto takes) {
    return round_sum(form,
                     sum_of(a, b, form.depth * 128 / form.a.bits, term_of(value_of(start), least_exponent_of(form.c)),
                            form.summation == Summation::coarse ? 13 : 25, takes));
  };
  if (form.summation != Summation::as_halves) return add_to(c, [](unsigned /*k*/) { return true; });
  uint32_t products = 0;
  for (const unsigned half : {0, 1}) products = add_to(products, [half](unsigned k) { return k / 2 % 2 == half; });
  const float sum = value_of(products) + value_of(c);
  return form.d == Type::f16 ? f16_format.encode(sum) : to_stored(with_card_nan(sum));
}

uint32_t add_integers(const ProductForm& form, const Terms& a, const Terms& b, uint32_t c) {
  int64_t sum = int32_t(c);
  for (unsigned k = 0; k < form.depth * 128U / form.a.bits; ++k) sum += int64_t(a[k].value * b[k].value);
  return form.saturates ? uint32_t(saturate<int32_t>(sum)) : uint32_t(sum);
}

uint32_t add_bits(const ProductForm& form, const Line& a, const Line& b, uint32_t c) {
  for (unsigned at = 0; at < 4U * form.depth; ++at)
    c += std::popcount(form.counts_differences ? a[at] ^ b[at] : a[at] & b[at]);
  return c;
}

}  // namespace

uint32_t ElementFormat::sign_bits() const {
  const unsigned padding = info(type).bits < bits ? 2 : 0;
  return uint32_t(UINT32_MAX / ((uint64_t{1} << bits) - 1)) << (bits - 1 - padding);
}

TileSums zero_sums() {
  alignas(64) static CoreMatrix zeros{};
  return {&zeros, &zeros, &zeros, &zeros};
}

Multiplier::Multiplier(const ProductForm& product) : form(product) {
  const unsigned lanes = vector_lanes_in_use();
  const bool is_rare =
      form.a.bits == 1 || form.c != form.d || (form.is_sparse && form.summation == Summation::as_halves);
  if (lanes == 0 || is_rare) return;
  const auto choose = lanes == 16 ? vector_product<16> : vector_product<8>;
  exact_ = choose(form, true);
  fast_ = choose(form, false);
}

// Fills in the zeros. A card also takes indices that the manual forbids, which are left to the definition.
void TileProduct::decode_sparse() {
  const unsigned bits = form_.sparse_unit_bits();
  alignas(64) std::array<CoreMatrix, size_t{2} * max_depth> parts;
  for (size_t row = 0; row < tile_rows; ++row) {
    const Line stored = row_of(form_, rows_, row);
    const uint64_t indices = rows_.sparse_indices[row];
    Line dense{};
    for (unsigned unit = 0; unit < form_.depth * 128 / bits; unit += 2) {
      const uint32_t first = field_of(stored, unit, bits), second = field_of(stored, unit + 1, bits);
      const unsigned first_place = dense_place(indices, unit), second_place = dense_place(indices, unit + 1);
      const bool is_plain = form_.a.bits == 32 ? first_place % 2 == 0 && second_place == first_place + 1
                                               : first_place != second_place || first == 0 || second == 0;
      if (!is_plain && (first | second) != 0) vectors_.multiply = nullptr;
      add_field(dense, first_place, bits, first);
      add_field(dense, second_place, bits, second);
    }
    for (size_t part = 0; part < form_.dense_depth(); ++part)
      std::memcpy(&parts[2 * part + row / 8][row % 8 * 4], &dense[4 * part], 16);
  }
  TileRows dense_rows{.scales = rows_.scales};
  for (size_t part = 0; part < parts.size(); ++part) dense_rows.parts[part] = &parts[part];
  vectors_.decode(form_, dense_rows, decoded_);
}

void TileProduct::multiply_by_definition(const TileColumns& columns, const TileSums& c, const TileSums& d) const {
  const bool is_of_bits = form_.a.bits == 1;
  const auto scales_of = [&](const LineScales* scales, unsigned line) {
    return form_.scales != 0 ? scales + line : nullptr;
  };
  std::array<Line, tile_columns> column_lines;
  std::array<Terms, tile_columns> b;
  Terms a;
  for (unsigned column = 0; column < tile_columns; ++column)
    column_lines[column] = line_of(columns.parts.data(), 1, form_.dense_depth(), column);

  std::array<CoreMatrix, 4> sums{};
  for (unsigned row = 0; row < tile_rows; ++row) {
    const Line row_line = row_of(form_, rows_, row);
    if (!is_of_bits) decode_line(form_, form_.a, row_line, scales_of(rows_.scales, row), a);
    for (unsigned column = 0; column < tile_columns; ++column) {
      const Line& line = column_lines[column];
      if (!is_of_bits && (row == 0 || form_.is_sparse)) {
        decode_line(form_, form_.b, form_.is_sparse ? select_units(form_, line, rows_.sparse_indices[row]) : line,
                    scales_of(columns.scales, column), b[column]);
      }
      const unsigned lane = row % 8 * 4 + column / 2, half = row / 8, parity = column % 2;
      const uint32_t start = form_.c == Type::f16 ? (*c[half])[lane] >> 16 * parity : (*c[2 * half + parity])[lane];
      const uint32_t sum = is_of_bits             ? add_bits(form_, row_line, line, start)
                           : form_.d == Type::s32 ? add_integers(form_, a, b[column], start)
                                                  : add_reals(form_, a, b[column], start);
      form_.d == Type::f16 ? sums[half][lane] |= sum << 16 * parity : sums[2 * half + parity][lane] = sum;
    }
  }
  for (unsigned reg = 0; reg < (form_.d == Type::f16 ? 2U : 4U); ++reg) *d[reg] = sums[reg];
}

}  // namespace drywarp::isa
