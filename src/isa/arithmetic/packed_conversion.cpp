// The forms of cvt that pack or unpack elements of eight bits or fewer, and those that round stochastically. The first
// source always becomes the uppermost element.
#include "isa/arithmetic/small_float.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Type;

struct Packing {
  SmallFloat format;   // of the packed elements
  uint8_t stride = 8;  // their bits, with padding
  bool rectified = false;
  bool finite = false;

  float rectify(float value) const { return value <= (rectified ? 0 : canonical_nan) ? 0 : value; }  // without a branch
  uint32_t narrow(float value) const {
    const float limit = format.decode(format.largest());
    return format.encode_nearest(std::abs(rectify(value)) > limit ? std::copysign(limit, value) : rectify(value));
  }
};

uint32_t pack_singles(Packing packing, float upper, float lower) {
  return packing.narrow(upper) << packing.stride | packing.narrow(lower);
}

template <SmallFloat From>
uint32_t pack_from_halves(Packing packing, uint32_t pair) {
  return pack_singles(packing, From.decode(pair >> 16), From.decode(pair));
}

uint32_t unpack_to_f16(Packing packing, uint32_t pair) {
  const auto widen = [&](uint32_t bits) {
    return f16_format.encode_nearest(packing.rectify(packing.format.decode(bits)));
  };
  return widen(pair >> packing.stride) << 16 | widen(pair);
}

// Two factors of ue8m0. s2f6, an integer over 64, is the format without an exponent.
constexpr uint32_t no_scales = 0x7f7f;
constexpr SmallFloat s2f6_format{0, 6};

uint32_t unpack_and_scale(Packing packing, uint32_t pair, uint32_t scales) {
  const auto widen = [&](uint32_t bits, uint32_t scale) {
    const float value = packing.format.exponent_bits == 0 ? float(int8_t(bits)) / 64 : packing.format.decode(bits);
    return bf16_format.encode(double{packing.rectify(value)} * ue8m0_format.decode(scale), Rounding::nearest_even,
                              packing.finite);
  };
  return widen(pair >> packing.stride, scales >> 8) << 16 | widen(pair, scales);
}

uint32_t unpack_to_bf16(Packing packing, uint32_t pair) { return unpack_and_scale(packing, pair, no_scales); }

uint32_t scale_to_fixed(Packing packing, float upper, float lower, uint32_t scales) {
  const auto narrow = [&](float value, uint32_t scale) {
    const double units = std::rint(64.0 * packing.rectify(value) / ue8m0_format.decode(scale));
    return uint32_t{uint8_t(int(units < 127 ? std::max(units, -128.0) : 127))};
  };
  return narrow(upper, scales >> 8) << 8 | narrow(lower, scales);
}

uint32_t scale_halves_to_fixed(Packing packing, uint32_t pair, uint32_t scales) {
  return scale_to_fixed(packing, bf16_format.decode(pair >> 16), bf16_format.decode(pair), scales);
}

template <auto F, class... Sources>
uint32_t without_scales(Packing packing, Sources... sources) {
  return F(packing, sources..., no_scales);
}

Choice define_fixed_point(Packing packing, Type from, bool is_scaled) {
  if (from == Type::f32)
    return is_scaled ? lanewise<scale_to_fixed>(packing)
                     : lanewise<without_scales<scale_to_fixed, float, float>>(packing);
  if (from != Type::bf16x2) return std::nullopt;
  return is_scaled ? lanewise<scale_halves_to_fixed>(packing)
                   : lanewise<without_scales<scale_halves_to_fixed, uint32_t>>(packing);
}

struct ScaleRounding {
  bool up = false;
  bool finite = false;
};

// The sign is dropped. The least scale, 2^-127, also stands for all that is less.
uint32_t singles_to_scales(ScaleRounding rounding, float upper, float lower) {
  const auto narrow = [&](float value) {
    const uint32_t magnitude = to_stored(std::abs(value));
    const uint32_t exponent = (magnitude + (magnitude > 0x400000 ? 0x7fffff * uint32_t{rounding.up} : 0)) >> 23;
    return std::isnan(value) ? 0xff : std::min(exponent, 0xff - uint32_t{rounding.finite});
  };
  return narrow(upper) << 8 | narrow(lower);
}

uint32_t halves_to_scales(ScaleRounding rounding, uint32_t pair) {
  return singles_to_scales(rounding, bf16_format.decode(pair >> 16), bf16_format.decode(pair));
}

Choice define_scales(Form& form, Type from) {
  const auto direction = form.take_one_of({Modifier::rz, Modifier::rp});
  const ScaleRounding rounding{direction == Modifier::rp, form.take(Modifier::satfinite)};
  if (!direction || (from != Type::f32 && from != Type::bf16x2)) return std::nullopt;
  return from == Type::f32 ? vectorized<singles_to_scales>(rounding) : vectorized<halves_to_scales>(rounding);
}

uint32_t round_randomly(Packing packing, float value, uint32_t random) {
  return packing.format.encode(packing.rectify(value), Rounding::stochastic, packing.finite, uint16_t(random));
}

// Each half of `random` has as many bits as a normal result lacks.
uint32_t pack_two_randomly(Packing packing, float a, float b, uint32_t random) {
  const unsigned unused = 16 - (23 - packing.format.fraction_bits);
  return round_randomly(packing, a, random >> 16 << unused) << 16 | round_randomly(packing, b, random << unused);
}

// The manual gives a and b the same 16 random bits, and e and f the others. The second of each pair reads them
// backward.
uint32_t pack_four_randomly(Packing packing, float a, float b, float e, float f, uint32_t random) {
  if (packing.stride == 4) random = (random & 0xff0000ff) | (random >> 8 & 0xff00) | (random << 8 & 0xff0000);
  const auto pair = [&](float upper, float lower, uint32_t bits) {
    uint32_t reversed = 0;
    for (unsigned bit = 0; bit < 16; ++bit) reversed |= (bits >> bit & 1) << (15 - bit);
    return round_randomly(packing, upper, bits) << packing.stride | round_randomly(packing, lower, reversed);
  };
  return pair(a, b, random >> 16) << 2 * packing.stride | pair(e, f, random);
}

}  // namespace

Choice define_packed_conversion(Form& form) {
  const Type to = form.instruction().types[0], from = form.instruction().types[1];
  if (to == Type::ue8m0x2) return define_scales(form, from);
  const bool is_random = form.take(Modifier::rs), unpacks = !is_random && ptx::size_of(to) == 4;
  const Type packed = unpacks ? from : to;
  const auto format = packed == Type::s2f6x2 ? s2f6_format : small_float_of(packed);
  if (!format || !is_packed(packed)) return std::nullopt;
  const unsigned count = elements_of(packed);
  const Packing packing{*format, uint8_t(info(packed).bits / count), form.take(Modifier::relu),
                        form.take(Modifier::satfinite)};
  if (is_random) {
    if (from != Type::f32 || (count == 2 ? packing.stride != 16 : !packing.finite)) return std::nullopt;
    return count == 2 ? lanewise<pack_two_randomly>(packing) : lanewise<pack_four_randomly>(packing);
  }
  if (count != 2 || !form.take(Modifier::rn)) return std::nullopt;
  if (to == Type::bf16x2) {
    return form.take(Modifier::scaled_n2_ue8m0) ? lanewise<unpack_and_scale>(packing)
                                                : lanewise<unpack_to_bf16>(packing);
  }
  if (to == Type::s2f6x2) return define_fixed_point(packing, from, form.take(Modifier::scaled_n2_ue8m0));
  if (to == Type::f16x2 && from != Type::s2f6x2) return vectorized<unpack_to_f16>(packing);
  if (unpacks || !packing.finite) return std::nullopt;
  if (from == Type::f16x2) return vectorized<pack_from_halves<f16_format>>(packing);
  if (from == Type::bf16x2) return vectorized<pack_from_halves<bf16_format>>(packing);
  return from == Type::f32 ? Choice(vectorized<pack_singles>(packing)) : std::nullopt;
}

}  // namespace drywarp::isa
