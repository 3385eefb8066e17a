// Lookups in the only level of one texture, for a vector of lanes at a time. They give the bits of texture.cpp's
// lookup, and leave to it the lanes whose coordinates or texels are extreme. This file is built for each width of
// vectors.
#include <functional>
#include <utility>

#include "isa/lanewise.h"
#include "isa/texture/fetch.h"
#include "support/host/vectors.h"

namespace drywarp::isa::texture {
namespace {

using host::Floats;
using host::Ints;
using host::vector_lanes;
using host::Words;
using Longs [[gnu::vector_size(8 * vector_lanes)]] = int64_t;

constexpr int32_t sign_bit = INT32_MIN;
constexpr TexelFormat single_format{TexelFormat::Kind::floating, sizeof(float), 1};
constexpr TexelFormat colour_format{TexelFormat::Kind::unsigned_normalized, 1, 4};
constexpr TexelFormat any_format{.channels = 0};

Ints all(int64_t value) { return Ints{} + int32_t(value); }
Ints within(Ints values, int64_t least, int64_t greatest) {
  return host::lesser(host::greater(values, all(least)), all(greatest));
}
Floats as_floats(Ints values) { return __builtin_convertvector(values, Floats); }
Floats magnitudes(Floats values) { return Floats(Ints(values) & ~sign_bit); }
Floats powers_of_two(Ints exponents) { return Floats((exponents + 127) << 23); }

Ints counting() {
  static constexpr std::array<int32_t, 16> numbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return host::load<Ints>(numbers.data());
}

template <unsigned Count, class Visit>
void unrolled([[maybe_unused]] Visit visit) {
  [&]<unsigned... Index>(std::integer_sequence<unsigned, Index...>) {
    (visit(Index), ...);
  }(std::make_integer_sequence<unsigned, Count>());
}

// What all lanes have in common. It has copies, so that a kernel cannot change them once they are tested.
struct Texture {
  const Fetch& fetch;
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
};

// The sum of a quad of floats is high * 2^sum_split + low, in units of 2^-sum_fraction of the last guard bit below
// 2^exponent. Both parts fit a float.
constexpr int sum_split = 19, sum_fraction = 11;
struct QuadSums {
  Ints high, low, exponent;
  Ints is_negative;  // in the sign bit: every texel that counts is, so that even a zero has a sign
};

// Vectors of flags have all ones or none in each lane. The commonest formats have code of their own. A tap's number has
// a bit for each axis.
template <unsigned Taps, TexelFormat Known>
class VectorLookup {
 public:
  VectorLookup(const Operation& operation, const Warp& warp, const Texture& texture, unsigned first, Mask active)
      : operation_(operation),
        warp_(warp),
        texture_(texture),
        first_(first),
        taken_((all(active >> first) >> counting() & 1) != 0) {}

  void locate() {
    locate<0>();
    locate<1>();
    locate<2>();
  }

  void read_first_channel() {
    read_taps(0);
    if (filters) weigh();
  }

  // Gives the lanes that it has done.
  Mask finish() {
    std::array<Ints, 4> channels;
    const auto look_up = [&](unsigned channel) {
      const unsigned shift = channel * channel_bits() % 32;
      if (shift == 0 && channel != 0) read_taps(channel);
      channels[channel] = !filters                   ? decode(words_[0], shift)
                          : format().is_normalized() ? blend_integers(shift)
                                                     : blend_floats(shift);
    };
    unrolled<Known.channels>(look_up);
    for (unsigned channel = Known.channels; channel < format().channels; ++channel) look_up(channel);
    unrolled<4>([&](unsigned channel) {
      uint32_t* result = &operation_.result<uint32_t>(warp_, channel)[first_];
      host::store(result,
                  taken_ ? (channel < format().channels ? channels[channel] : Ints{}) : host::load<Ints>(result));
    });
    return host::signs_of(taken_) << first_;
  }

 private:
  static constexpr bool filters = Taps > 1;
  static constexpr unsigned slices = Taps / 4, axis_count = std::countr_zero(Taps);  // with two taps

  const TexelFormat& format() const { return Known.channels != 0 ? Known : texture_.format; }
  unsigned channel_bits() const { return 8 * format().channel_size; }
  Ints source(size_t index) const { return host::load<Ints>(&operation_.source<uint32_t>(warp_, index)[first_]); }

  // In texels, or in 256ths from the centre of the first where the filter counts.
  Ints to_fixed(Ints bits, uint32_t size) {
    const Floats coordinates = Floats(bits & ((bits & 0x7f800000) != 0));
    const bool normalized = texture_.sampler.normalized_coordinates;
    const uint32_t scale = filters ? whole_weight : 1;
    const auto steps = normalized ? uint32_t(coordinate_steps(size, texture_.fetch.axes())) : scale;
    const uint64_t largest_factor = normalized ? std::max<uint64_t>(steps, uint64_t{size} * scale) : scale;
    taken_ &= magnitudes(coordinates) * float(largest_factor) < 0x1p29F;
    if (!normalized && !filters) return host::floored(coordinates);
    // The nearest step, with ties upward.
    if (!normalized) return Ints(Words(host::floored(coordinates * float(2 * scale))) + 1 - scale) >> 1;
    const Longs places = __builtin_convertvector(host::floored(coordinates * float(steps)), Longs);
    const Longs scaled = places * (int64_t{size} * scale) + (filters ? steps / 2 : 0);
    return (__builtin_convertvector(scaled >> std::countr_zero(steps), Ints) & taken_) - int32_t(scale / 2);
  }

  template <unsigned Index>
  void locate() {
    const Fetch& fetch = texture_.fetch;
    const Level& level = texture_.level;
    Axis& axis = axes_[Index];
    const uint32_t size = level.size[Index];
    const auto stride = uint32_t(Index == 0 ? format().size() : Index == 1 ? level.pitch : level.pitch * level.size.y);
    axis.fractions = Words{};
    // Without layers, a filter takes one dimension for two with y = 0.
    if (Index >= fetch.coordinates && (Index == 2 || fetch.layered || !filters)) {
      axis.offsets[0] = axis.offsets[1] =
          Index == 2 && fetch.layered ? Ints(Words(within(source(1) & 0xffff, 0, size - 1)) * stride) : Ints{};
      axis.in_border[0] = axis.in_border[1] = Ints{};
      return;
    }
    Ints places = Index < fetch.coordinates ? source(1 + fetch.layered + Index) : Ints{};
    if (!fetch.integer_coordinates) places = to_fixed(places, size);
    const AddressMode mode = fetch.integer_coordinates
                                 ? AddressMode::border
                                 : mode_of(texture_.sampler, Index, texture_.sampler.normalized_coordinates);
    has_border_ = has_border_ || mode == AddressMode::border;
    if (filters) {
      Ints fractions = places & int32_t{whole_weight - 1};
      places >>= 8;
      if (mode == AddressMode::clamp) fractions &= Words(places) < size - 1;
      axis.fractions = Words(fractions);
    }
    unrolled<filters ? 2 : 1>([&](unsigned tap) {
      const Ints wanted = places + int32_t(tap);
      Ints indices = within(wanted, 0, size - 1);
      const Ints beyond = indices != wanted;
      axis.in_border[tap] = mode == AddressMode::border ? beyond : Ints{};
      if (mode != AddressMode::border && mode != AddressMode::clamp) {
        for_each_lane(host::signs_of(beyond & taken_),
                      [&](unsigned lane) { indices[lane] = int32_t(apply_mode(mode, wanted[lane], size)); });
      }
      axis.offsets[tap] = Ints(Words(indices) * stride);
    });
  }

  void weigh() {
    const Words xs = axes_[0].fractions, ys = axes_[1].fractions, zs = axes_[2].fractions;
    unrolled<slices>([&](size_t slice) {
      const Words both = slices == 1 ? Words{} + whole_weight : slice == 0 ? whole_weight - zs : zs;
      const Words right = share(both, xs), left = both - right;
      const Words first = share(left, whole_weight - ys), last = share(right, ys);
      weights_[4 * slice] = Ints(first);
      weights_[4 * slice + 1] = Ints(right - last);
      weights_[4 * slice + 2] = Ints(left - first);
      weights_[4 * slice + 3] = Ints(last);
    });
  }

  // A texel of less than a word comes from the aligned word around it.
  Words read(const std::byte* start, Ints offsets) const {
    if (format().size() >= sizeof(uint32_t)) return host::gather(start, offsets);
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
    const Ints nearest = axes_[0].offsets[0] + axes_[1].offsets[0] + axes_[2].offsets[0];
    // In most vectors the lanes have consecutive words of a row, and so have their other taps.
    Ints breaks = (nearest - 4 * counting()) ^ nearest[0];
    std::array<Ints, 3> steps;
    unrolled<axis_count>([&](unsigned axis) {
      steps[axis] = axes_[axis].offsets[1] - axes_[axis].offsets[0];
      breaks |= steps[axis] ^ steps[axis][0];
    });
    const auto offsets_of = [&](unsigned tap, auto part) {
      auto offsets = part(nearest);
      unrolled<axis_count>(
          [&](unsigned axis) { offsets += (tap >> axis & 1) != 0 ? part(steps[axis]) : decltype(offsets){}; });
      return offsets;
    };
    if (format().size() == sizeof(uint32_t) && !host::has_sign(breaks != 0)) {
      unrolled<Taps>([&](unsigned tap) {
        words_[tap] = host::load<Words>(start + offsets_of(tap, [](Ints offsets) { return offsets[0]; }));
      });
    } else {
      // Gathers are slow, so a tap is left out if no lane has weight there.
      unsigned needless = 0;
      for (unsigned axis = 0; axis != axis_count; ++axis)
        needless |= host::has_sign(axes_[axis].fractions != 0) ? 0 : 1 << axis;
      unrolled<Taps>([&](unsigned tap) {
        words_[tap] = (tap & needless) != 0 ? Words{} : read(start, offsets_of(tap, std::identity{}));
      });
    }
    if (!has_border_) return;
    unrolled<Taps>([&](unsigned tap) {
      const Ints in_border =
          axes_[0].in_border[tap % 2] | axes_[1].in_border[tap / 2 % 2] | axes_[2].in_border[tap / 4];
      words_[tap] = in_border ? Words{} + border : words_[tap];
    });
  }

  Ints integers(Words words, unsigned shift) const {
    const unsigned unused = 32 - channel_bits();
    const Words on_top = words << (unused - shift);
    return is_signed(format()) ? Ints(on_top) >> unused : Ints(on_top >> unused);
  }

  Ints fractions(Ints integers, float unit) const {
    const Floats quotients = as_floats(integers) / unit;
    return Ints(is_signed(format()) ? host::greater(quotients, Floats{} - 1) : quotients);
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
    unrolled<Taps>([&](unsigned tap) { sums += integers(words_[tap], shift) * weights_[tap]; });
    return fractions(blended_integer(format(), sums), blended_unit(format()));
  }

  int precision() const { return format().channel_size == 4 ? 24 : 11; }

  QuadSums sum_quad(unsigned slice, unsigned shift) {
    std::array<Ints, 4> values;
    Ints largest{}, largest_read{}, signs = all(-1), high{}, low{};
    unrolled<4>([&](unsigned corner) {
      const Ints value = decode(words_[4 * slice + corner], shift);
      const Ints counts = weights_[4 * slice + corner] != 0;
      largest_read = host::greater(largest_read, value & ~sign_bit);
      values[corner] = counts ? value : Ints{};
      largest = host::greater(largest, values[corner] & ~sign_bit);
      signs = counts ? signs & value : signs;
    });
    taken_ &= largest_read < 0x7f800000;  // one that is not finite matters even without weight
    // No step of a sum of singles is subnormal from this on.
    const int least_exponent = format().channel_size == 4 ? -80 : -13;
    if (format().channel_size == 4) taken_ &= Words(largest >> 23) - 1 >= uint32_t(least_exponent + 125);
    const Ints exponent = host::greater((largest >> 23) - 126, all(least_exponent));
    const Floats scale = powers_of_two(precision() + guard_bits - exponent);
    unrolled<4>([&](unsigned corner) {
      const Ints units = __builtin_convertvector(Floats(values[corner]) * scale, Ints);
      high += (units >> 16) * weights_[4 * slice + corner];
      low += (units & 0xffff) * weights_[4 * slice + corner];
    });
    return {high + (low >> 16), (low & 0xffff) << (sum_split - 16), exponent, signs};
  }

  // In the units of a greater exponent, and rounded down to the common step.
  QuadSums aligned(QuadSums sums, Ints exponent) const {
    const Ints by = exponent - sums.exponent;
    const Ints moved =
        Ints(Words(sums.high) << Words(host::greater(sum_split - by, Ints{}))) >> within(by - sum_split, 0, 31);
    const Ints step = common_step(exponent, precision()) - (exponent - precision() - guard_bits) + (sum_split - 16);
    sums.low = (moved | sums.low >> host::lesser(by, all(31))) & (all(1 << sum_split) - (all(1) << step));
    sums.high >>= host::lesser(by, all(31));
    return sums;
  }

  // Ties go away from zero.
  Floats rounded(Ints high, Ints low) const {
    if (format().channel_size == 2) {
      const int32_t half_place = 1 << (23 - precision());
      return Floats((Ints(host::to_float_toward_zero(Ints((Words(high) << sum_split) + Words(low)))) + half_place) &
                    -(2 * half_place));
    }
    // A quarter breaks a tie, and changes no other whole number from 2^23 on. Those up to 2^24 need no rounding.
    const Floats upper = as_floats(high), quarter = Floats((high & sign_bit) | Ints(Floats{} + 0.25F));
    const Floats lower = as_floats(low) + (magnitudes(upper) >= 0x1.8p23F / (1 << sum_split) ? quarter : Floats{});
    return host::multiply_add(upper, Floats{} + float{1 << sum_split}, lower);
  }

  Ints blend_floats(unsigned shift) {
    QuadSums sums = sum_quad(0, shift);
    if (slices == 2) {
      const QuadSums other = sum_quad(1, shift);
      const Ints exponent = host::greater(sums.exponent, other.exponent);
      const QuadSums near = aligned(sums, exponent), far = aligned(other, exponent);
      sums = {near.high + far.high, near.low + far.low, exponent, near.is_negative & far.is_negative};
    }
    const Floats result =
        rounded(sums.high, sums.low) * powers_of_two(sums.exponent - precision() - guard_bits - sum_fraction);
    if (format().channel_size == 2) taken_ &= (magnitudes(result) >= 0x1p-14F) | (result == 0);
    return Ints(result) | (sums.is_negative & sign_bit);
  }

  const Operation& operation_;
  const Warp& warp_;
  const Texture& texture_;
  unsigned first_;
  Ints taken_;  // the active lanes that have met nothing extreme
  bool has_border_ = false;
  std::array<Axis, 3> axes_;
  std::array<Words, Taps> words_;  // these two by tap
  std::array<Ints, Taps> weights_;
};

// Gives the lanes that are left.
template <unsigned Taps, TexelFormat Known>
Mask look_up_all(const Operation& operation, const Warp& warp, const Texture& texture, Mask active) {
  using Lookup = VectorLookup<Taps, Known>;
  Mask left = active;
  // Each stage is a long chain of dependent steps, and the processor can overlap two only if they are close.
  for (unsigned first = 0; first < warp_size && active >> first != 0; first += 2 * vector_lanes) {
    Lookup lower(operation, warp, texture, first, active),
        upper(operation, warp, texture, first + vector_lanes, active);
    lower.locate();
    upper.locate();
    lower.read_first_channel();
    upper.read_first_channel();
    left &= ~lower.finish();
    left &= ~upper.finish();
  }
  return left;
}

bool is_common(const Texture& texture) {
  const Fetch& fetch = texture.fetch;
  const TexelFormat& format = texture.format;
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
  // The fields of a copy would be slow to read.
  const auto& fetch = reinterpret_cast<const Fetch&>(operation.options);
  Texture texture{fetch, image.sampler, image.levels[0], image.format,
                  !fetch.integer_coordinates && image.sampler.filters_texels};
  texture.start = texture.level.host_memory(warp.grid(), texture.format.size());
  if (image.level_count != 1 || !is_common(texture) || !Image::is_same_in(operation, warp, active)) return active;
  const auto has_format = [&](TexelFormat format) {
    return texture.format.kind == format.kind && texture.format.channel_size == format.channel_size &&
           texture.format.channels == format.channels;
  };
  if (!texture.filters) {
    return has_format(single_format) ? look_up_all<1, single_format>(operation, warp, texture, active)
                                     : look_up_all<1, any_format>(operation, warp, texture, active);
  }
  if (fetch.coordinates == 3) {
    return has_format(single_format) ? look_up_all<8, single_format>(operation, warp, texture, active)
                                     : look_up_all<8, any_format>(operation, warp, texture, active);
  }
  return has_format(single_format)   ? look_up_all<4, single_format>(operation, warp, texture, active)
         : has_format(colour_format) ? look_up_all<4, colour_format>(operation, warp, texture, active)
                                     : look_up_all<4, any_format>(operation, warp, texture, active);
}

}  // namespace drywarp::isa::texture
