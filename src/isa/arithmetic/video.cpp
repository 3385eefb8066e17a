// The video instructions, on a whole word or on its halves or bytes side by side. The parser has applied the sources'
// selectors. A card emulates the scalar ones, and departs from the manual wherever a comment here says "a card".
#include "isa/types.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;

enum class Function : uint8_t { add, subtract, average, distance, minimum, maximum, shift_left, shift_right, compare };

// The low `bits` of a value.
int64_t extend(uint64_t value, unsigned bits, bool is_signed) {
  const uint64_t top = value << (64 - bits);
  return is_signed ? int64_t(top) >> (64 - bits) : int64_t(top >> (64 - bits));
}

int64_t clamp_to(int64_t value, unsigned bits, bool is_signed) {
  const int64_t least = is_signed ? -(int64_t{1} << (bits - 1)) : 0;
  return std::clamp(value, least, least + (int64_t{1} << bits) - 1);
}

uint32_t insert(uint32_t word, int64_t value, unsigned shift, unsigned bits) {
  const uint32_t mask = ~0U >> (32 - bits) << shift;
  return (word & ~mask) | (uint32_t(value) << shift & mask);
}

struct Video {
  Function function = Function::add;
  uint8_t bits = 32;   // of an element of the result
  uint8_t places = 1;  // a bit for each of those that is written
  bool signed_result : 1 = false;
  bool signed_a : 1 = false;
  bool signed_b : 1 = false;
  bool saturated : 1 = false;
  bool wraps : 1 = false;
  Modifier comparison = Modifier::eq;
  std::optional<Function> secondary;  // combines the result with c

  bool compare(int64_t a, int64_t b) const {
    switch (comparison) {
      case Modifier::eq: return a == b;
      case Modifier::ne: return a != b;
      case Modifier::lt: return a < b;
      case Modifier::le: return a <= b;
      case Modifier::gt: return a > b;
      default: return a >= b;
    }
  }

  // To the low `width` bits of the sources.
  int64_t apply(uint32_t first, uint32_t second, unsigned width) const {
    const int64_t a = extend(first, width, signed_a), b = extend(second, width, signed_b);
    const int64_t amount = wraps ? b & 31 : std::clamp<int64_t>(b, 0, 32);
    switch (function) {
      case Function::add: return a + b;
      case Function::subtract: return a - b;
      case Function::average: return (a + b + (a + b >= 0 ? 1 : 0)) >> 1;
      case Function::distance: return std::abs(a - b);
      case Function::minimum: return std::min(a, b);
      case Function::maximum: return std::max(a, b);
      case Function::shift_left: return a << amount;
      case Function::shift_right: return a >> amount;
      default: return compare(a, b) ? 1 : 0;
    }
  }

  // A card limits a shift to a word whatever the destination, and does not limit any other unsigned word from above.
  // For a byte or a half, it takes a negative value for a large one.
  int64_t saturate_scalar(int64_t value) const {
    if (function == Function::shift_left || function == Function::shift_right)
      return int32_t(clamp_to(extend(value, 34, true), 32, signed_result));
    if (bits < 32) return int64_t(std::min<uint64_t>(value, (1U << (bits - signed_result)) - 1));
    return signed_result ? clamp_to(value, 32, true) : std::max<int64_t>(value, 0);
  }
};

uint32_t side_by_side(Video video, uint32_t a, uint32_t b, uint32_t c) {
  for_each_lane(video.places, [&](unsigned place) {
    const unsigned shift = place * video.bits;
    int64_t value = video.apply(a >> shift, b >> shift, video.bits);
    if (video.saturated) value = clamp_to(value, video.bits, video.signed_result);
    c = video.secondary ? c + uint32_t(value) : insert(c, value, shift, video.bits);
  });
  return c;
}

uint32_t scalar_with_third(Video video, uint32_t a, uint32_t b, uint32_t c) {
  int64_t value = video.apply(a, b, 32);
  if (video.saturated) value = video.saturate_scalar(value);
  if (!video.secondary) {
    // For .h1, a card takes the value's upper half.
    const unsigned shift = first_lane(video.places) * video.bits;
    return insert(c, video.bits == 16 ? value >> shift : value, shift, video.bits);
  }
  if (video.secondary == Function::add) return c + uint32_t(value);
  // A card compares 64 bits by the result's type, with a sum or a difference taken as a signed word.
  if (video.function == Function::add || video.function == Function::subtract) value = int32_t(value);
  const bool is_less = video.signed_result ? value < int32_t(c) : uint64_t(value) < c;
  return is_less == (video.secondary == Function::minimum) ? uint32_t(value) : c;
}

uint32_t scalar(Video video, uint32_t a, uint32_t b) { return scalar_with_third(video, a, b, 0); }

struct VideoProduct {
  bool is_signed = false;
  bool negates_product = false;
  bool negates_addend = false;
  bool adds_one = false;
  bool saturated = false;
  uint8_t shift = 0;
};

// A card takes all three words as signed.
uint32_t video_multiply_add(VideoProduct form, int32_t a, int32_t b, int32_t c) {
  const int64_t product = int64_t{a} * b;
  const int64_t sum =
      (form.negates_product ? -product : product) + (form.negates_addend ? -int64_t{c} : c) + form.adds_one;
  const int64_t scaled = form.is_signed ? sum >> form.shift : int64_t(uint64_t(sum) >> form.shift);
  return uint32_t(form.saturated ? clamp_to(scaled, 32, form.is_signed) : scaled);
}

Definition define_video_product(Form& form, bool has_signed_factor) {
  using enum Modifier;
  VideoProduct product{.negates_product = form.take(negated_product),
                       .negates_addend = form.take(negated_addend),
                       .adds_one = form.take(po),
                       .saturated = form.take(sat),
                       .shift = uint8_t(form.take(shr7)    ? 7
                                        : form.take(shr15) ? 15
                                                           : 0)};
  product.is_signed = has_signed_factor || product.negates_product || product.negates_addend;
  return lanewise<video_multiply_add>(product);
}

std::optional<Function> function_of(std::string_view opcode) {
  constexpr std::array<std::string_view, 9> names{"vadd", "vsub", "vavrg", "vabsdiff", "vmin",
                                                  "vmax", "vshl", "vshr",  "vset"};
  const auto* found = std::ranges::find_if(names, [&](std::string_view name) { return opcode.starts_with(name); });
  return found != names.end() ? std::optional(Function(found - names.begin())) : std::nullopt;
}

// The bytes or halves that the destination's selector names; false if it does not suit the instruction.
bool take_places(Form& form, Video& video) {
  using enum Modifier;
  const auto take_all = [&](std::initializer_list<Modifier> names) {
    unsigned mask = 0;
    while (const auto name = form.take_one_of(names)) mask |= 1U << (std::ranges::find(names, *name) - names.begin());
    return mask;
  };
  const unsigned bytes = take_all({into_b0, into_b1, into_b2, into_b3}), halves = take_all({into_h0, into_h1});
  const unsigned usual_bits = std::exchange(video.bits, bytes != 0 ? 8 : halves != 0 ? 16 : video.bits);
  video.places = (bytes | halves) != 0 ? bytes | halves : (1U << 32 / usual_bits) - 1;
  return usual_bits == video.bits || (usual_bits == 32 && std::has_single_bit(video.places) && !video.secondary);
}

}  // namespace

Choice define_video(Form& form) {
  const std::string_view name = info(form.opcode()).spelling;
  const auto function = function_of(name);
  const auto& types = form.instruction().types;
  if (types.size() != (function == Function::compare ? 2 : 3)) return std::nullopt;
  if (!function) return define_video_product(form, ptx::is_signed(types[1]) || ptx::is_signed(types[2]));
  const bool is_scalar = !name.ends_with('4') && !name.ends_with('2');
  // For a comparison too, a card takes the first type for the result's.
  Video video{.function = *function,
              .bits = uint8_t(is_scalar ? 32 : 32 / (name.back() - '0')),
              .signed_result = ptx::is_signed(types[0]),
              .signed_a = ptx::is_signed(types[types.size() - 2]),
              .signed_b = ptx::is_signed(types.back()),
              .saturated = form.take(Modifier::sat),
              .wraps = form.take_one_of({Modifier::clamp, Modifier::wrap}) == Modifier::wrap};
  using enum Modifier;
  video.comparison = form.take_one_of({eq, ne, lt, le, gt, ge}).value_or(eq);
  if (const auto secondary = is_scalar ? form.take_one_of({add, min, max}) : form.take_one_of({add}))
    video.secondary = secondary == add ? Function::add : secondary == min ? Function::minimum : Function::maximum;
  if (!take_places(form, video)) return std::nullopt;
  if (!is_scalar) return lanewise<side_by_side>(video);
  return video.secondary || video.bits < 32 ? lanewise<scalar_with_third>(video) : lanewise<scalar>(video);
}

}  // namespace drywarp::isa
