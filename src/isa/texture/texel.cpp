// The arithmetic of an H100's texture unit, as far as its answers show it.
#include "isa/texture/texel.h"

#include "isa/arithmetic/small_float.h"

namespace drywarp::isa {
namespace {

using Kind = TexelFormat::Kind;

int32_t sign_extended(uint32_t bits, unsigned size) {
  return size == 1 ? int8_t(bits) : size == 2 ? int16_t(bits) : int32_t(bits);
}

int32_t integer_of(TexelFormat format, uint32_t bits) {
  return is_signed(format) ? sign_extended(bits, format.channel_size) : int32_t(bits);
}

double power_of_two(int exponent) { return from_stored<double>(uint64_t(exponent + 1023) << 52); }

int exponent_above(double value) { return int(to_stored(value) >> 52 & 0x7ff) - 1022; }

// Rounds to some significant bits, but to no finer a step than 2^least_exponent. Ties go away from zero.
double round_to(double value, int bits, int least_exponent) {
  const int step = std::max(exponent_above(value) - bits, least_exponent);
  return std::copysign(double((int64_t(std::abs(value) * power_of_two(1 - step)) + 1) >> 1) * power_of_two(step),
                       value);
}

bool is_srgb(const Image& image, unsigned channel) { return image.sampler.srgb && channel < 3; }

float from_srgb(uint32_t byte) {
  const double encoded = byte / 255.0;
  const double linear = encoded <= 0.04045 ? encoded / 12.92 : std::pow((encoded + 0.055) / 1.055, 2.4);
  return float(round_to(linear, 8, -14));
}

uint32_t decode_channel(const Image& image, unsigned channel, uint32_t bits) {
  const TexelFormat format = image.format;
  if (format.kind == Kind::floating) return format.channel_size == 2 ? to_stored(f16_format.decode(bits)) : bits;
  if (!format.is_normalized()) return integer_of(format, bits);
  if (is_srgb(image, channel)) return to_stored(from_srgb(bits));
  return to_stored(std::max(float(integer_of(format, bits)) / unit_of(format), -1.0F));
}

float blend_integers(TexelFormat format, std::span<const Quad> quads, unsigned channel) {
  int32_t sum = 0;
  for (const Quad& quad : quads) {
    for (const Tap& tap : quad) sum += integer_of(format, tap.texel[channel]) * int32_t(tap.weight);
  }
  return std::max(float(blended_integer(format, sum)) / blended_unit(format), -1.0F);
}

struct QuadSum {
  double sum = -0.0;
  int exponent = 0;  // all texels that count are below 2^exponent
};

QuadSum sum_quad(const Image& image, const Quad& quad, unsigned channel, int precision, int least_exponent) {
  QuadSum total{.exponent = least_exponent + precision};
  std::array<double, 4> values{};
  for (size_t index = 0; index < quad.size(); ++index) {
    values[index] = flush(from_stored<float>(decode_channel(image, channel, quad[index].texel[channel])));
    if (quad[index].weight != 0 && std::isfinite(values[index]))
      total.exponent = std::max(total.exponent, exponent_above(values[index]));
  }
  const int step = total.exponent - precision - guard_bits;
  for (size_t index = 0; index < quad.size(); ++index) {
    const double value = values[index];
    if (!std::isfinite(value)) {
      total.sum += value;  // even where its weight has rounded to nothing
    } else if (quad[index].weight != 0) {
      total.sum += std::copysign(int32_t(value * power_of_two(-step)) * power_of_two(step), value) * quad[index].weight;
    }
  }
  return total;
}

float blend_floats(const Image& image, std::span<const Quad> quads, unsigned channel) {
  const bool single = image.format.channel_size == 4;
  const int precision = single ? 24 : 11, least_exponent = single ? -149 : -24;
  std::array<QuadSum, max_quads> parts;
  QuadSum total{.exponent = least_exponent};
  for (size_t index = 0; index < quads.size(); ++index) {
    parts[index] = sum_quad(image, quads[index], channel, precision, least_exponent);
    total.exponent = std::max(total.exponent, parts[index].exponent);
  }
  const double step = power_of_two(common_step(total.exponent, precision));
  for (const QuadSum& part : std::span(parts).first(quads.size())) {
    total.sum += quads.size() == 1 ? part.sum : std::floor(part.sum / step) * step;
  }
  if (std::isnan(total.sum)) return single ? canonical_nan : f16_format.decode(f16_format.nan());
  if (std::isinf(total.sum)) return float(total.sum);
  return flush(float(round_to(total.sum / whole_weight, precision, least_exponent)));
}

}  // namespace

Texel decode_texel(const Image& image, const Texel& stored) {
  Texel texel{};
  for (unsigned channel = 0; channel < std::min<size_t>(image.format.channels, texel.size()); ++channel) {
    texel[channel] = decode_channel(image, channel, stored[channel]);
  }
  return texel;
}

Texel blend_texels(const Image& image, std::span<const Quad> quads) {
  Texel texel{};
  for (unsigned channel = 0; channel < std::min<size_t>(image.format.channels, texel.size()); ++channel) {
    const bool integers = image.format.is_normalized() && !is_srgb(image, channel);
    texel[channel] =
        to_stored(integers ? blend_integers(image.format, quads, channel) : blend_floats(image, quads, channel));
  }
  return texel;
}

uint32_t encode_channel(TexelFormat format, uint32_t value) {
  if (format.channel_size >= 4) return value;
  const auto real = from_stored<float>(value);
  if (format.kind == Kind::floating) {
    const uint32_t nan = (value >> 31) * f16_format.sign_bit() | 0x7c00 | std::max(value >> 13 & 0x3ff, 1U);
    return std::isnan(real) ? nan : f16_format.encode(real, Rounding::toward_zero);
  }
  if (format.is_normalized()) {
    // The fraction is cut to four bits more than the channel's, and ties go toward zero.
    const unsigned kept = 8 * format.channel_size + 4 - (is_signed(format) ? 1 : 0);
    const bool is_negative = is_signed(format) && real < 0;
    const auto fraction = uint64_t(saturate_unit(is_negative ? -real : real) * float(1U << kept));
    const auto size = uint32_t((fraction * uint64_t(unit_of(format)) + (1U << (kept - 1)) - 1) >> kept);
    return is_negative ? -size : size;
  }
  const auto greatest = int32_t(unit_of(format));
  return is_signed(format) ? std::clamp(int32_t(value), -greatest - 1, greatest) : std::min<uint32_t>(value, greatest);
}

Texel encode_texel(TexelFormat format, const std::array<float, 4>& colour) {
  Texel texel{};
  for (unsigned channel = 0; channel < format.channels; ++channel) {
    const float value = colour[channel];
    uint32_t bits = to_stored(value);
    if (format.kind == Kind::floating && format.channel_size == 2)
      bits = f16_format.encode(value, Rounding::toward_zero);
    if (format.is_normalized()) {
      const float fraction = is_signed(format) && value < 0 ? -saturate_unit(-value) : saturate_unit(value);
      bits = uint32_t(std::lround(fraction * unit_of(format)));
    }
    texel[channel] = bits & ~uint32_t{0} >> (32 - 8 * format.channel_size);
  }
  return texel;
}

}  // namespace drywarp::isa
