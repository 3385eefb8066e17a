// Lookups in the only level of one texture, for a vector of lanes at a time. They give the bits of texture.cpp's
// lookup, and leave to it the lanes whose coordinates or texels are extreme. This file is built for each width of
// vectors.
#include "isa/lanewise.h"
#include "isa/texture/fetch.h"
#include "support/host/vectors.h"

namespace drywarp::isa::texture {
namespace {

using host::Floats;
using host::Ints;
using host::vector_lanes;
using host::Words;
using Doubles [[gnu::vector_size(8 * vector_lanes)]] = double;
using Longs [[gnu::vector_size(8 * vector_lanes)]] = int64_t;

constexpr int32_t sign_bit = INT32_MIN;
constexpr TexelFormat single_format{TexelFormat::Kind::floating, sizeof(float), 1};

Ints all(int64_t value) { return Ints{} + int32_t(value); }
Ints within(Ints values, int64_t least, int64_t greatest) {
  return host::lesser(host::greater(values, all(least)), all(greatest));
}
Floats as_floats(Ints values) { return __builtin_convertvector(values, Floats); }
Floats magnitudes(Floats values) { return Floats(Ints(values) & ~sign_bit); }
Floats powers_of_two(Ints exponents) { return Floats((exponents + 127) << 23); }

Ints floored(Floats values) {
  const Ints truncated = __builtin_convertvector(values, Ints);
  return truncated + (as_floats(truncated) > values);
}

Ints counting() {
  static constexpr std::array<int32_t, 16> numbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return host::load<Ints>(numbers.data());
}

// What all lanes have in common. It has copies, so that a kernel cannot change them once they are tested.
struct Texture {
  Fetch fetch;
  const Sampler& sampler;
  Level level;
  TexelFormat format;
  bool filters;
  const std::byte* start;
};

// The texels on one axis that the lanes' points lie between.
struct Axis {
  std::array<Ints, 2> offsets;  // in bytes
  std::array<Ints, 2> in_border;
  Words fractions;
  unsigned taps;  // the second texels are left out if no lane has weight there
};

// The sum of a quad of floats is 256 * high + low, in units of the last guard bit below 2^exponent.
struct QuadSums {
  Ints high, low, exponent;
  Ints is_negative;  // every texel that counts, so that even a zero has a sign
};

// Vectors of flags have all ones or none in each lane. The commonest format, one float, has code of its own.
template <bool Filters, bool IsSingle>
class VectorLookup {
 public:
  VectorLookup(const Operation& operation, const Warp& warp, const Texture& texture, unsigned first, Mask active)
      : operation_(operation),
        warp_(warp),
        texture_(texture),
        first_(first),
        taken_((all(active >> first) >> counting() & 1) != 0) {}

  // Gives the lanes that it has done.
  Mask run() {
    locate<0>();
    locate<1>();
    locate<2>();
    if (Filters) weigh();
    std::array<Ints, 4> channels;
    for (unsigned channel = 0, shift = 0; channel < format().channels;
         ++channel, shift = (shift + channel_bits()) % 32) {
      if (shift == 0) read_taps(channel);
      channels[channel] = !Filters                   ? decode(words_[0], shift)
                          : format().is_normalized() ? blend_integers(shift)
                                                     : blend_floats(shift);
    }
    for (unsigned channel = 0; channel < channels.size(); ++channel) {
      uint32_t* result = &operation_.result<uint32_t>(warp_, channel)[first_];
      const Ints values = channel < format().channels ? channels[channel] : Ints{};
      host::store(result, taken_ ? values : host::load<Ints>(result));
    }
    return host::signs_of(taken_) << first_;
  }

 private:
  TexelFormat format() const { return IsSingle ? single_format : texture_.format; }
  unsigned channel_bits() const { return 8 * format().channel_size; }
  Ints source(size_t index) const { return host::load<Ints>(&operation_.source<uint32_t>(warp_, index)[first_]); }

  // In texels, or in 256ths from the centre of the first where the filter counts.
  Ints to_fixed(Ints bits, uint32_t size) {
    const Floats coordinates = Floats(bits & ((bits & 0x7f800000) != 0));
    const bool normalized = texture_.sampler.normalized_coordinates;
    const uint32_t scale = Filters ? whole_weight : 1;
    const auto steps = normalized ? uint32_t(coordinate_steps(size, texture_.fetch.axes())) : scale;
    const uint64_t largest_factor = normalized ? std::max<uint64_t>(steps, uint64_t{size} * scale) : scale;
    taken_ &= magnitudes(coordinates) * float(largest_factor) < 0x1p30F;
    const Floats exact = Floats(Ints(coordinates) & taken_) * float(steps);
    Ints places = floored(exact);
    if (normalized) {
      const Longs scaled = __builtin_convertvector(places, Longs) * (int64_t{size} * scale) + (Filters ? steps / 2 : 0);
      places = __builtin_convertvector(scaled >> std::countr_zero(steps), Ints);
    } else if (Filters) {
      places -= exact - as_floats(places) >= 0.5F;
    }
    return places - int32_t(scale / 2);
  }

  template <unsigned Index>
  void locate() {
    const Fetch& fetch = texture_.fetch;
    const Level& level = texture_.level;
    Axis& axis = axes_[Index];
    const uint32_t size = level.size[Index];
    const auto stride = uint32_t(Index == 0 ? format().size() : Index == 1 ? level.pitch : level.pitch * level.size.y);
    axis.taps = 1;
    axis.fractions = Words{};
    // Without layers, a filter takes one dimension for two with y = 0.
    if (Index >= fetch.coordinates && (Index == 2 || fetch.layered || !Filters)) {
      axis.offsets[0] =
          Index == 2 && fetch.layered ? Ints(Words(within(source(1) & 0xffff, 0, size - 1)) * stride) : Ints{};
      axis.in_border[0] = Ints{};
      return;
    }
    Ints places = Index < fetch.coordinates ? source(1 + fetch.layered + Index) : Ints{};
    if (!fetch.integer_coordinates) places = to_fixed(places, size);
    const AddressMode mode = fetch.integer_coordinates
                                 ? AddressMode::border
                                 : mode_of(texture_.sampler, Index, texture_.sampler.normalized_coordinates);
    if (Filters) {
      Ints fractions = places & taken_ & int32_t{whole_weight - 1};
      places >>= 8;
      if (mode == AddressMode::clamp) fractions &= Words(places) < size - 1;
      axis.fractions = Words(fractions);
      if (host::has_sign(-fractions)) axis.taps = 2;
    }
    for (unsigned tap = 0; tap < (Filters ? axis.taps : 1); ++tap) {
      const Ints wanted = places + int32_t(tap);
      Ints indices = within(wanted, 0, size - 1);
      const Ints beyond = indices != wanted;
      axis.in_border[tap] = mode == AddressMode::border ? beyond : Ints{};
      if (mode != AddressMode::border && mode != AddressMode::clamp) {
        for_each_lane(host::signs_of(beyond & taken_),
                      [&](unsigned lane) { indices[lane] = int32_t(apply_mode(mode, wanted[lane], size)); });
      }
      axis.offsets[tap] = Ints(Words(indices) * stride);
    }
  }

  // A tap's number has a bit for each axis.
  template <class Visit>
  void for_each_tap(unsigned slice, Visit visit) const {
    visit(4 * slice);
    if (!Filters) return;
    if (axes_[0].taps == 2) visit(4 * slice + 1);
    if (axes_[1].taps == 2) visit(4 * slice + 2);
    if (axes_[0].taps + axes_[1].taps == 4) visit(4 * slice + 3);
  }

  unsigned slices() const { return Filters ? axes_[2].taps : 1; }

  void weigh() {
    const Words xs = axes_[0].fractions, ys = axes_[1].fractions, zs = axes_[2].fractions;
    for (size_t slice = 0; slice < slices(); ++slice) {
      const Words both = slice == 0 ? whole_weight - zs : zs, right = share(both, xs), left = both - right;
      const Words first = share(left, whole_weight - ys), last = share(right, ys);
      weights_[4 * slice] = Ints(first);
      weights_[4 * slice + 1] = Ints(right - last);
      weights_[4 * slice + 2] = Ints(left - first);
      weights_[4 * slice + 3] = Ints(last);
    }
  }

  // A texel of less than a word comes from the aligned word around it.
  Words read(const std::byte* start, Ints offsets) const {
    if (format().size() >= sizeof(uint32_t)) {
      const bool is_run = !host::has_sign(offsets - 4 * counting() != offsets[0]);
      return is_run ? host::load<Words>(start + offsets[0]) : host::gather(start, offsets);
    }
    const auto skew = uint32_t(reinterpret_cast<uintptr_t>(start) % 4);
    const Words places = Words(offsets) + skew;
    return host::gather(start - skew, Ints(places & ~3U)) >> (places & 3) * 8;
  }

  // The word that starts with this channel.
  void read_taps(unsigned channel) {
    const std::byte* start = texture_.start + size_t{channel} * format().channel_size;
    uint32_t border = 0;
    for (unsigned next = channel, bit = 0; next < format().channels && bit < 32; ++next, bit += channel_bits())
      border |= texture_.fetch.integer_coordinates ? 0 : texture_.sampler.border[next] << bit;
    for (unsigned slice = 0; slice < slices(); ++slice) {
      for_each_tap(slice, [&](unsigned tap) {
        const unsigned x = tap % 2, y = tap / 2 % 2;
        const Words words = read(start, axes_[0].offsets[x] + axes_[1].offsets[y] + axes_[2].offsets[slice]);
        words_[tap] =
            (axes_[0].in_border[x] | axes_[1].in_border[y] | axes_[2].in_border[slice]) ? Words{} + border : words;
      });
    }
  }

  Ints integers(Words words, unsigned shift) const {
    const unsigned unused = 32 - channel_bits();
    const Words on_top = words << (unused - shift);
    return is_signed(format()) ? Ints(on_top) >> unused : Ints(on_top >> unused);
  }

  static Ints fractions(Ints integers, float unit) {
    return Ints(host::greater(as_floats(integers) / unit, Floats{} - 1));
  }

  Ints decode(Words words, unsigned shift) {
    if (format().is_normalized()) return fractions(integers(words, shift), unit_of(format()));
    if (format().kind != TexelFormat::Kind::floating || format().channel_size != 2) return integers(words, shift);
    const Ints singles = Ints(host::widen_f16(words >> shift).low);
    taken_ &= (singles & ~sign_bit) <= 0x7f800000;  // the host makes a NaN quiet
    return singles;
  }

  Ints blend_integers(unsigned shift) const {
    Ints sums{};
    for (unsigned slice = 0; slice < slices(); ++slice)
      for_each_tap(slice, [&](unsigned tap) { sums += integers(words_[tap], shift) * weights_[tap]; });
    return fractions(blended_integer(format(), sums), blended_unit(format()));
  }

  int precision() const { return format().channel_size == 4 ? 24 : 11; }

  QuadSums sum_quad(unsigned slice, unsigned shift) {
    std::array<Ints, 4> values;
    Ints largest{};
    QuadSums sums{.is_negative = all(-1)};
    for_each_tap(slice, [&](unsigned tap) {
      const Ints value = decode(words_[tap], shift), counts = weights_[tap] != 0;
      taken_ &= (value & 0x7f800000) != 0x7f800000;
      values[tap % 4] = value & counts & taken_;
      largest = host::greater(largest, values[tap % 4] & ~sign_bit);
      sums.is_negative &= value >> 31 | ~counts;
    });
    // No step of a sum of singles is subnormal from this on.
    const int least_exponent = format().channel_size == 4 ? -80 : -13;
    const Ints exponent = (largest >> 23) - 126;
    if (format().channel_size == 4) taken_ &= (exponent >= least_exponent) | (largest >> 23 == 0);
    sums.exponent = host::greater(exponent, all(least_exponent));
    const Floats scale = powers_of_two(precision() + guard_bits - sums.exponent);
    for_each_tap(slice, [&](unsigned tap) {
      const Ints units = __builtin_convertvector(Floats(values[tap % 4]) * scale, Ints);
      sums.high += (units >> 8) * weights_[tap];
      sums.low += (units & 255) * weights_[tap];
    });
    sums.high += sums.low >> 8;
    sums.low &= 255;
    return sums;
  }

  Ints blend_floats(unsigned shift) {
    std::array<QuadSums, 2> quads;
    for (unsigned slice = 0; slice < slices(); ++slice) quads[slice] = sum_quad(slice, shift);
    const QuadSums& last = quads[slices() - 1];
    const Ints step = common_step(host::greater(quads[0].exponent, last.exponent), precision());
    Doubles total{};
    for (unsigned slice = 0; slice < slices(); ++slice) {
      const QuadSums& quad = quads[slice];
      const Ints unit = quad.exponent - precision() - guard_bits;
      const Ints dropped = host::greater(step - unit, Ints{}) & (axes_[2].fractions != 0);
      const auto add = [&](Ints count, Ints exponent) {
        total +=
            __builtin_convertvector(count, Doubles) * __builtin_convertvector(powers_of_two(exponent - 8), Doubles);
      };
      add(quad.high >> within(dropped - 8, 0, 31), unit + host::greater(dropped, all(8)));
      add(quad.low & (all(-256) >> (8 - within(dropped, 0, 8))), unit);
    }
    // Ties go away from zero.
    const int64_t half_place = int64_t{1} << (52 - precision());
    const Floats rounded = __builtin_convertvector(Doubles((Longs(total) + half_place) & -(2 * half_place)), Floats);
    if (format().channel_size == 2) taken_ &= (magnitudes(rounded) >= 0x1p-14F) | (rounded == 0);
    return Ints(rounded) | (quads[0].is_negative & last.is_negative & sign_bit);
  }

  const Operation& operation_;
  const Warp& warp_;
  const Texture& texture_;
  unsigned first_;
  Ints taken_;  // the active lanes that have met nothing extreme
  std::array<Axis, 3> axes_;
  std::array<Words, 8> words_;  // these two by tap
  std::array<Ints, 8> weights_;
};

bool is_common(const Texture& texture) {
  const Fetch& fetch = texture.fetch;
  const TexelFormat format = texture.format;
  if (fetch.cube || fetch.gathered_channel || fetch.offset_source != 0 || fetch.results != Results::words) return false;
  if (fetch.integer_coordinates && fetch.level != LevelSource::base) return false;
  if (texture.start == nullptr || texture.sampler.filters_levels || texture.sampler.srgb) return false;
  if (!std::has_single_bit(format.size()) || format.channels > 4 || format.channel_size > 4) return false;
  if (format.is_normalized()) return format.channel_size < 4;
  return format.kind == TexelFormat::Kind::floating ? format.channel_size > 1 : !texture.filters;
}

}  // namespace

// Flattened, so that no inline function gets a copy here that other files might use.
template <>
[[gnu::flatten]] Mask fetch_by_vectors<vector_lanes>(const Operation& operation, const Warp& warp, Mask active) {
  const Image& image = Image::find(operation, warp, first_lane(active));
  const auto fetch = options_of<Fetch>(operation);
  Texture texture{fetch, image.sampler, image.levels[0], image.format,
                  !fetch.integer_coordinates && image.sampler.filters_texels};
  texture.start = texture.level.host_memory(warp.grid(), texture.format.size());
  if (image.level_count != 1 || !is_common(texture) || !Image::is_same_in(operation, warp, active)) return active;
  const bool is_single = texture.format.kind == single_format.kind && texture.format.channels == 1 &&
                         texture.format.channel_size == sizeof(float);
  const auto run = [&]<bool Filters, bool IsSingle>() {
    Mask left = active;
    for (unsigned first = 0; first < warp_size && active >> first != 0; first += vector_lanes)
      left &= ~VectorLookup<Filters, IsSingle>(operation, warp, texture, first, active).run();
    return left;
  };
  if (texture.filters) return is_single ? run.operator()<true, true>() : run.operator()<true, false>();
  return is_single ? run.operator()<false, true>() : run.operator()<false, false>();
}

}  // namespace drywarp::isa::texture
