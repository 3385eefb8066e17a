// setp and set.
#include "isa/arithmetic/small_float.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Type;

// Two values stand in exactly one of these relations, and a comparison is the set of those that it accepts.
enum Relation : uint8_t { below = 1, equal = 2, above = 4, unordered = 8 };

std::optional<uint8_t> take_relations(Form& form) {
  using enum Modifier;
  constexpr std::array<std::pair<Modifier, uint8_t>, 18> comparisons{{
      {eq, equal},
      {ne, below | above},
      {lt, below},
      {le, below | equal},
      {gt, above},
      {ge, above | equal},
      {lo, below},
      {ls, below | equal},
      {hi, above},
      {hs, above | equal},
      {equ, unordered | equal},
      {neu, unordered | below | above},
      {ltu, unordered | below},
      {leu, unordered | below | equal},
      {gtu, unordered | above},
      {geu, unordered | above | equal},
      {num, below | equal | above},
      {nan, unordered},
  }};
  for (const auto& [modifier, relations] : comparisons) {
    if (form.take(modifier)) return relations;
  }
  return std::nullopt;
}

enum class Combination : uint8_t { and_, or_, xor_ };

struct Comparison {
  uint8_t accepted = 0;
  bool ftz = false;
  Type source = Type::b32;
  Combination combination = Combination::and_;
  uint32_t truth = 0;  // what set writes, for each element

  bool combine(bool outcome, bool other) const {
    if (combination == Combination::and_) return outcome && other;
    return combination == Combination::or_ ? outcome || other : outcome != other;
  }
};

template <class T>
bool compare(Comparison comparison, T a, T b) {
  if constexpr (std::is_same_v<T, float>) {
    a = flush(a, comparison.ftz);
    b = flush(b, comparison.ftz);
  }
  const auto accepts = [&](Relation relation) { return Stored<T>(comparison.accepted & relation); };
  const Stored<T> otherwise = std::is_integral_v<T> || a > b ? accepts(above) : accepts(unordered);
  return (a < b ? accepts(below) : a == b ? accepts(equal) : otherwise) != 0;
}

// The rarer forms choose the type as they run. Of a pair, this compares the lower elements.
bool compare_bits(Comparison comparison, uint64_t a, uint64_t b) {
  const Type type = comparison.source;
  if (const auto format = small_float_of(type)) {
    const auto decode = [&](uint64_t bits) { return double{format->decode(format->flush(bits, comparison.ftz))}; };
    return compare(comparison, decode(a), decode(b));
  }
  if (type == Type::f32) return compare(comparison, from_stored<float>(a), from_stored<float>(b));
  if (type == Type::f64) return compare(comparison, from_stored<double>(a), from_stored<double>(b));
  const unsigned unused = 64 - info(type).bits;
  if (ptx::is_signed(type)) return compare(comparison, int64_t(a << unused), int64_t(b << unused));
  return compare(comparison, a << unused, b << unused);
}

// The second outcome is that of a pair's upper elements, or else the opposite of the first.
template <class T>
std::pair<bool, bool> both_combined(Comparison comparison, T a, T b, bool other) {
  const bool first = compare_bits(comparison, a, b);
  const bool second = is_packed(comparison.source) ? compare_bits(comparison, a >> 16, b >> 16) : !first;
  return {comparison.combine(first, other), comparison.combine(second, other)};
}

template <class T>
std::pair<bool, bool> both(Comparison comparison, T a, T b) {
  return both_combined(comparison, a, b, true);
}

template <class T>
bool first_combined(Comparison comparison, T a, T b, bool other) {
  return both_combined(comparison, a, b, other).first;
}

template <class T>
bool first(Comparison comparison, T a, T b) {
  return compare_bits(comparison, a, b);
}

template <class T>
uint32_t set_combined(Comparison comparison, T a, T b, bool other) {
  const auto [low, high] = both_combined(comparison, a, b, other);
  if (!is_packed(comparison.source)) return low ? comparison.truth : 0;
  return pack_halves(low ? comparison.truth : 0, high ? comparison.truth : 0);
}

template <class T>
uint32_t set(Comparison comparison, T a, T b) {
  return set_combined(comparison, a, b, true);
}

// Without modifiers, which is how CUDA's operators use them.
template <SmallFloat Format>
bool compare_halves(Comparison comparison, uint32_t a, uint32_t b) {
  return compare(comparison, Format.decode(a), Format.decode(b));
}

template <SmallFloat Format>
uint32_t set_halves(Comparison comparison, uint32_t a, uint32_t b) {
  const auto outcome = [&](unsigned shift) {
    return comparison.truth & -uint32_t{compare_halves<Format>(comparison, a >> shift, b >> shift)};
  };
  const uint32_t of_pair = -uint32_t{comparison.source == Type::f16x2 || comparison.source == Type::bf16x2};
  return (outcome(0) & ~(of_pair << 16)) | (outcome(16) << 16 & of_pair);
}

template <SmallFloat Format>
Definition define_for_halves(Comparison comparison, bool is_set) {
  return is_set ? vectorized<set_halves<Format>>(comparison) : vectorized<compare_halves<Format>>(comparison);
}

uint32_t truth_in(Type type) {
  if (const auto format = small_float_of(type)) return format->encode(1);
  return type == Type::f32 ? to_stored(1.0F) : ~uint32_t{0};
}

}  // namespace

Choice define_comparison(Form& form) {
  const ptx::Instruction& instruction = form.instruction();
  const auto relations = take_relations(form);
  if (!relations || instruction.types.empty()) return std::nullopt;
  Comparison comparison{*relations, form.take(Modifier::ftz), instruction.types.back()};
  const auto combination = form.take_one_of({Modifier::and_, Modifier::or_, Modifier::xor_});
  if (combination == Modifier::or_) comparison.combination = Combination::or_;
  if (combination == Modifier::xor_) comparison.combination = Combination::xor_;
  comparison.truth = truth_in(form.type());

  const bool is_set = form.opcode() == ptx::Opcode::set;
  const bool two_results = instruction.results.size() == 2;
  if (!is_set && !two_results && !combination && !small_float_of(comparison.source)) {
    using Compared = List<uint16_t, int16_t, uint32_t, int32_t, uint64_t, int64_t, float, double>;
    return by_type(Compared{}, comparison.source, [&]<class T> { return vectorized<compare<T>>(comparison); });
  }
  if (const Type source = comparison.source; !two_results && !combination && !comparison.ftz) {
    if (source == Type::f16 || source == Type::f16x2) return define_for_halves<f16_format>(comparison, is_set);
    if (source == Type::bf16 || source == Type::bf16x2) return define_for_halves<bf16_format>(comparison, is_set);
  }
  return by_storage(comparison.source, [&]<class T> {
    if (is_set) return combination ? lanewise<set_combined<T>>(comparison) : lanewise<set<T>>(comparison);
    if (two_results) return combination ? lanewise<both_combined<T>>(comparison) : lanewise<both<T>>(comparison);
    return combination ? lanewise<first_combined<T>>(comparison) : lanewise<first<T>>(comparison);
  });
}

}  // namespace drywarp::isa
