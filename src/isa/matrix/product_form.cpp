#include "isa/matrix/product_form.h"

#include "isa/arithmetic/small_float.h"

namespace drywarp::isa {

std::optional<ProductForm> product_of(ElementFormat a, ElementFormat b, ptx::Type c, ptx::Type d, unsigned k,
                                      bool is_sparse) {
  using enum ptx::Type;
  const auto is_among = [](ptx::Type type, std::initializer_list<ptx::Type> types) {
    return std::ranges::count(types, type) != 0;
  };
  const auto both_are = [&](std::initializer_list<ptx::Type> types) {
    return is_among(a.type, types) && is_among(b.type, types);
  };
  const bool is_known = both_are({s8, u8}) || both_are({s4, u4}) || (both_are({b1}) && !is_sparse)
                            ? c == s32 && d == s32
                        : both_are({f16}) ? is_among(c, {f16, f32}) && is_among(d, {f16, f32})
                        : both_are({bf16}) || both_are({tf32})
                            ? c == f32 && d == f32
                            : both_are({e4m3, e5m2, e3m2, e2m3, e2m1}) && c == d && is_among(c, {f16, f32});
  const unsigned bits = k * a.bits, dense_depth = bits / 128;
  if (!is_known || a.bits != b.bits || !std::has_single_bit(bits) || dense_depth > max_depth ||
      dense_depth < (is_sparse ? 2 : 1))
    return std::nullopt;
  return ProductForm{a, b, c, d, uint8_t(is_sparse ? dense_depth / 2 : dense_depth), Summation::usual, is_sparse};
}

std::optional<ProductForm> take_product(Form& form, ElementFormat a, ElementFormat b, ptx::Type c, ptx::Type d,
                                        unsigned k) {
  using ptx::Modifier;
  std::optional<ProductForm> product =
      product_of(a, b, c, d, k, form.take_one_of({Modifier::sp, Modifier::sp_ordered_metadata}).has_value());
  if (!product || d != ptx::Type::s32) return product;
  product->saturates = form.take(Modifier::satfinite);
  if (a.bits != 1) return product;
  const auto combination = form.take_one_of({Modifier::and_, Modifier::xor_});
  product->counts_differences = combination == Modifier::xor_;
  return combination && form.take(Modifier::popc) ? product : std::nullopt;
}

uint8_t take_scale_count(Form& form, ptx::Modifier kind) {
  using enum ptx::Modifier;
  if (!form.take(block_scale)) return 0;
  const auto size = form.take_one_of({scale_vec_1x, scale_vec_2x, scale_vec_4x, block16, block32});
  if (kind == kind_mxf8f6f4) return !size || size == scale_vec_1x || size == block32 ? 1 : 0;
  if (size == scale_vec_4x || size == block16) return kind == kind_mxf4nvf4 ? 4 : 0;
  return size == scale_vec_1x ? 0 : 2;
}

// With units of 16 bits a lane has a part of two rows, and with bytes a longer part of one.
std::array<uint64_t, tile_rows> sparse_indices_of(const ProductForm& form, const Lanes<uint32_t>& metadata,
                                                  unsigned selector) {
  std::array<uint64_t, tile_rows> indices{};
  for (unsigned row = 0; row < tile_rows; ++row) {
    const unsigned quad = row % 8 * 4, half = row / 8;
    for (unsigned part = 0; part < form.depth; ++part) {
      const unsigned chosen = selector * form.depth + part;
      indices[row] |= form.sparse_unit_bits() == 16
                          ? uint64_t{element<uint16_t>(metadata[quad + chosen % 4], half)} << 16 * part
                          : uint64_t{metadata[quad + chosen % 2 * 2 + half]} << 32 * part;
    }
  }
  return indices;
}

LineScales scales_in(uint32_t word, unsigned first, unsigned count, ptx::Type type) {
  LineScales scales{};
  for (unsigned index = 0; index < count; ++index) {
    const auto bits = element<uint8_t>(word, (first + index) % 4);
    scales[index] = type == ptx::Type::ue8m0 ? ue8m0_format.decode(bits) : e4m3_format.decode(bits & 0x7f);
  }
  return scales;
}

}  // namespace drywarp::isa
