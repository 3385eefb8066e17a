// Logic, shifts and bit fields.
#include "isa/types.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Opcode;
using ptx::Storage;
using ptx::Type;

constexpr uint32_t not_found = ~uint32_t{0};

template <class T>
T bit_and(T a, T b) {
  return a & b;
}
template <class T>
T bit_or(T a, T b) {
  return a | b;
}
template <class T>
T bit_xor(T a, T b) {
  return a ^ b;
}
template <class T>
T bit_not(T a) {
  return ~a;
}
template <class T>
T logical_not(T a) {
  return T(a == 0);
}
template <class T>
uint32_t count_ones(T a) {
  return std::popcount(a);
}
template <class T>
uint32_t count_leading_zeros(T a) {
  return std::countl_zero(a);
}

// A predicate holds all its lanes in one word.
template <Mask (*F)(Mask, Mask)>
void combine_predicates(const Operation& operation, Warp& warp, Mask active) {
  operation.set_predicate(warp, 0, active, F(operation.predicate(warp, 0), operation.predicate(warp, 1)));
}

void negate_predicate(const Operation& operation, Warp& warp, Mask active) {
  operation.set_predicate(warp, 0, active, ~operation.predicate(warp, 0));
}

// Bit 4a + 2b + c of the table is the result for bits a, b and c.
uint32_t look_up(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
  const auto select = [](uint32_t by, uint32_t ones, uint32_t zeros) { return (by & ones) | (~by & zeros); };
  const auto by_c = [&](unsigned row) { return select(c, -(table >> (row + 1) & 1), -(table >> row & 1)); };
  return select(a, select(b, by_c(6), by_c(4)), select(b, by_c(2), by_c(0)));
}

template <bool Or>
std::pair<uint32_t, bool> look_up_and_test(uint32_t a, uint32_t b, uint32_t c, uint32_t table, bool other) {
  const uint32_t value = look_up(a, b, c, table);
  return {value, Or ? value != 0 || other : value != 0 && other};
}

// Amounts past the width shift everything out; the host would wrap them.
template <class T>
T shift_left(T value, uint32_t amount) {
  const T shifted = value << (T{amount} % bits_of<T>);
  return amount < bits_of<T> ? shifted : T{0};
}

template <class T>
T shift_right(T value, uint32_t amount) {
  const T shifted = T(value >> Stored<T>{std::min(amount, bits_of<T> - 1)});
  return std::is_signed_v<T> || amount < bits_of<T> ? shifted : T{0};
}

// How an amount past a word's width is brought into range.
struct Range {
  bool wraps = false;

  uint32_t operator()(uint32_t amount) const { return std::min(amount & (31 | (uint32_t{wraps} - 1)), 32U); }
};

uint32_t funnel_left(Range range, uint32_t low, uint32_t high, uint32_t amount) {
  return shift_left(high, range(amount)) | shift_right(low, 32 - range(amount));
}

uint32_t funnel_right(Range range, uint32_t low, uint32_t high, uint32_t amount) {
  return shift_left(high, 32 - range(amount)) | shift_right(low, range(amount));
}

template <class T>
T low_bits(uint32_t count) {
  return ~shift_left(~T{0}, count);
}

uint32_t bit_mask(Range range, uint32_t position, uint32_t width) {
  return shift_left(low_bits<uint32_t>(range(width)), range(position));
}

template <class T>
T extend(Range range, T value, uint32_t width) {
  const uint32_t unused = 32 - range(width);
  return shift_right(T(shift_left(uint32_t(value), unused)), unused);
}

// Only the 32-bit instructions ignore all but the low byte of a position or a length.
template <class T>
constexpr uint32_t field_operand_mask = sizeof(T) == 4 ? 0xff : ~0U;

// A signed field is extended by its top bit, which is the value's own where the field reaches past it.
template <class T>
Unsigned<T> extract_field(T value, uint32_t position, uint32_t length) {
  const uint32_t unused = bits_of<T> - std::min(length & field_operand_mask<T>, bits_of<T>);
  return shift_right(T(shift_left(Unsigned<T>(shift_right(value, position & field_operand_mask<T>)), unused)), unused);
}

template <class T>
T insert_field(T field, T into, uint32_t position, uint32_t length) {
  const T mask = shift_left(low_bits<T>(length & field_operand_mask<T>), position & field_operand_mask<T>);
  return (into & ~mask) | (shift_left(field, position & field_operand_mask<T>) & mask);
}

template <class T>
T reverse(T value) {
  for (unsigned width = 1; width < 8; width *= 2) {
    const T even = ~T{0} / ((T{1} << width) + 1);
    value = (value & even) << width | (value >> width & even);
  }
  return T(__builtin_bswap64(value) >> (64 - bits_of<T>));
}

struct FindHighest {
  bool as_shift = false;
};

// The highest bit that differs from the sign.
template <class T>
uint32_t find_highest(FindHighest find, T value) {
  const auto bits = Unsigned<T>(std::cmp_less(value, 0) ? ~value : value);
  if (bits == 0) return not_found;
  return find.as_shift ? std::countl_zero(bits) : bits_of<T> - 1 - std::countl_zero(bits);
}

// The position of the |offset|-th one from `base`, upward or downward by the offset's sign.
uint32_t find_nth(uint32_t mask, uint32_t base, int32_t offset) {
  if (offset == 0) return (shift_right(mask, base) & 1) != 0 ? base : not_found;
  const int32_t step = offset > 0 ? 1 : -1;
  for (uint32_t position = base; position < 32; position += step) {
    if ((mask >> position & 1) != 0) offset -= step;
    if (offset == 0) return position;
  }
  return not_found;
}

// Each of four nibbles picks a byte of b:a, or with its top bit that byte's sign.
uint32_t permute(uint32_t a, uint32_t b, uint32_t selectors) {
  const auto pick = [=](unsigned index) {
    const uint32_t selector = selectors >> (4 * index);
    const uint32_t byte = ((selector & 4) != 0 ? b : a) >> (8 * (selector & 3)) & 0xff;
    return ((selector & 8) != 0 ? (byte >> 7) * 0xff : byte) << (8 * index);
  };
  return pick(0) | pick(1) | pick(2) | pick(3);
}

struct PermuteMode {
  std::array<uint16_t, 4> selectors;
};

uint32_t permute_by_mode(PermuteMode mode, uint32_t a, uint32_t b, uint32_t c) {
  return permute(a, b, mode.selectors[c & 3]);
}

Definition define_permute(Form& form) {
  constexpr std::array<std::pair<Modifier, PermuteMode>, 6> modes{{
      {Modifier::f4e, {0x3210, 0x4321, 0x5432, 0x6543}},
      {Modifier::b4e, {0x5670, 0x6701, 0x7012, 0x0123}},
      {Modifier::rc8, {0x0000, 0x1111, 0x2222, 0x3333}},
      {Modifier::ecl, {0x3210, 0x3211, 0x3222, 0x3333}},
      {Modifier::ecr, {0x0000, 0x1110, 0x2210, 0x3210}},
      {Modifier::rc16, {0x1010, 0x3232, 0x1010, 0x3232}},
  }};
  for (const auto& [modifier, mode] : modes) {
    if (form.take(modifier)) return lanewise<permute_by_mode>(mode);
  }
  return vectorized<permute>();
}

Choice define_predicate_logic(Opcode opcode) {
  constexpr Storage predicate = Storage::predicate;
  switch (opcode) {
    case Opcode::and_: return Definition{combine_predicates<bit_and>, {predicate}, {predicate, predicate}};
    case Opcode::or_: return Definition{combine_predicates<bit_or>, {predicate}, {predicate, predicate}};
    case Opcode::xor_: return Definition{combine_predicates<bit_xor>, {predicate}, {predicate, predicate}};
    case Opcode::not_: return Definition{negate_predicate, {predicate}, {predicate}};
    default: return std::nullopt;
  }
}

Range take_range(Form& form) { return {form.take_one_of({Modifier::clamp, Modifier::wrap}) == Modifier::wrap}; }

}  // namespace

Choice define_bits(Form& form) {
  const Type type = form.type();
  if (type == Type::pred) return define_predicate_logic(form.opcode());
  switch (form.opcode()) {
    case Opcode::and_: return by_storage(type, []<class T> { return vectorized<bit_and<T>>(); });
    case Opcode::or_: return by_storage(type, []<class T> { return vectorized<bit_or<T>>(); });
    case Opcode::xor_: return by_storage(type, []<class T> { return vectorized<bit_xor<T>>(); });
    case Opcode::not_: return by_storage(type, []<class T> { return vectorized<bit_not<T>>(); });
    case Opcode::cnot:
      return by_type(List<uint16_t, uint32_t, uint64_t>{}, type, []<class T> { return lanewise<logical_not<T>>(); });
    case Opcode::lop3:
      if (form.take(Modifier::or_)) return lanewise<look_up_and_test<true>>();
      return form.take(Modifier::and_) ? lanewise<look_up_and_test<false>>() : vectorized<look_up>();
    case Opcode::shl: return by_storage(type, []<class T> { return vectorized<shift_left<T>>(); });
    case Opcode::shr: return by_type(Integers{}, type, []<class T> { return vectorized<shift_right<T>>(); });
    case Opcode::shf:
      if (form.take(Modifier::l)) return vectorized<funnel_left>(take_range(form));
      return form.take(Modifier::r) ? Choice(vectorized<funnel_right>(take_range(form))) : std::nullopt;
    case Opcode::popc: return by_storage(type, []<class T> { return vectorized<count_ones<T>>(); });
    case Opcode::clz: return by_storage(type, []<class T> { return vectorized<count_leading_zeros<T>>(); });
    case Opcode::brev: return by_storage(type, []<class T> { return lanewise<reverse<T>>(); });
    case Opcode::bfind: {
      const FindHighest find{form.take(Modifier::shiftamt)};
      return by_type(LongIntegers{}, type, [&]<class T> { return lanewise<find_highest<T>>(find); });
    }
    case Opcode::fns: return lanewise<find_nth>();
    case Opcode::bfe: return by_type(LongIntegers{}, type, []<class T> { return vectorized<extract_field<T>>(); });
    case Opcode::bfi: return by_storage(type, []<class T> { return vectorized<insert_field<T>>(); });
    case Opcode::bmsk: return vectorized<bit_mask>(take_range(form));
    case Opcode::szext:
      return by_type(WordIntegers{}, type, [&]<class T> { return lanewise<extend<T>>(take_range(form)); });
    case Opcode::prmt: return define_permute(form);
    default: return std::nullopt;
  }
}

}  // namespace drywarp::isa
