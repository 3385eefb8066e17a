// The video instructions, on a whole word or on its halves or bytes side by side. Operand selectors such as `.b0` are
// not supported; CUDA's intrinsics use none.
#include "isa/types.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;

enum class Function : uint8_t { add, subtract, average, distance, minimum, maximum, shift_left, shift_right, compare };

struct Video {
  Function function = Function::add;
  uint8_t bits = 32;  // of an element
  bool signed_result : 1 = false;
  bool signed_a : 1 = false;
  bool signed_b : 1 = false;
  bool saturated : 1 = false;
  bool wraps : 1 = false;
  Modifier comparison = Modifier::eq;
  std::optional<Function> secondary;  // combines the result with c

  int64_t field(uint32_t word, unsigned shift, bool is_signed) const {
    const uint32_t top = word << (32 - bits - shift);
    return is_signed ? int64_t{int32_t(top) >> (32 - bits)} : int64_t{top >> (32 - bits)};
  }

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

  int64_t apply(Function applied, int64_t a, int64_t b) const {
    const int64_t amount = wraps ? b & 31 : std::clamp<int64_t>(b, 0, 32);
    switch (applied) {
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

  int64_t element(uint32_t a, uint32_t b, unsigned shift) const {
    const int64_t value = apply(function, field(a, shift, signed_a), field(b, shift, signed_b));
    const int64_t least = signed_result ? -(int64_t{1} << (bits - 1)) : 0;
    if (!saturated) return value;
    // A card does not limit a whole unsigned word from above.
    return bits == 32 && !signed_result ? std::max(value, least)
                                        : std::clamp(value, least, least + (int64_t{1} << bits) - 1);
  }
};

uint32_t merged(Video video, uint32_t a, uint32_t b) {
  uint32_t word = 0;
  for (unsigned shift = 0; shift < 32; shift += video.bits) {
    word |= uint32_t(video.element(a, b, shift)) << (32 - video.bits) >> (32 - video.bits - shift);
  }
  return word;
}

uint32_t combined(Video video, uint32_t a, uint32_t b, uint32_t c) {
  if (!video.secondary) return merged(video, a, b);
  int64_t total = video.signed_result ? int64_t{int32_t(c)} : c;
  for (unsigned shift = 0; shift < 32; shift += video.bits) {
    total = video.apply(*video.secondary, total, video.element(a, b, shift));
  }
  return uint32_t(total);
}

std::optional<Function> function_of(std::string_view opcode) {
  constexpr std::array<std::string_view, 9> names{"vadd", "vsub", "vavrg", "vabsdiff", "vmin",
                                                  "vmax", "vshl", "vshr",  "vset"};
  const auto* found = std::ranges::find_if(names, [&](std::string_view name) { return opcode.starts_with(name); });
  return found != names.end() ? std::optional(Function(found - names.begin())) : std::nullopt;
}

}  // namespace

Choice define_video(Form& form) {
  const std::string_view name = info(form.opcode()).spelling;
  const auto function = function_of(name);
  const auto& types = form.instruction().types;
  if (!function || types.size() != (function == Function::compare ? 2 : 3)) return std::nullopt;
  Video video{.function = *function,
              .bits = uint8_t(name.ends_with('4')   ? 8
                              : name.ends_with('2') ? 16
                                                    : 32),
              .signed_result = types.size() == 3 && ptx::is_signed(types[0]),
              .signed_a = ptx::is_signed(types[types.size() - 2]),
              .signed_b = ptx::is_signed(types.back()),
              .saturated = function != Function::shift_left && form.take(Modifier::sat),
              .wraps = form.take_one_of({Modifier::clamp, Modifier::wrap}) == Modifier::wrap};
  using enum Modifier;
  video.comparison = form.take_one_of({eq, ne, lt, le, gt, ge}).value_or(eq);
  if (const auto secondary = form.take_one_of({add, min, max})) {
    // A card does not compare what overflows as the manual says.
    const bool overflows =
        function == Function::add || function == Function::subtract || function == Function::shift_left;
    if (overflows && secondary != add) return std::nullopt;
    video.secondary = secondary == add ? Function::add : secondary == min ? Function::minimum : Function::maximum;
  }
  return video.secondary || video.bits < 32 ? lanewise<combined>(video) : lanewise<merged>(video);
}

}  // namespace drywarp::isa
