// Copying, packing, unpacking and selecting values.
#include "isa/arithmetic/floating.h"

namespace drywarp::isa {
namespace {

using ptx::Opcode;
using ptx::Storage;
using ptx::Type;

template <class T>
T copy(T value) {
  return value;
}

void copy_predicate(const Operation& operation, Warp& warp, Mask active) {
  operation.set_predicate(warp, 0, active, operation.predicate(warp, 0));
}

// The first part is the lowest.
template <class Whole, class Part>
Whole pack2(Part a, Part b) {
  return Whole(Whole{a} | Whole{b} << bits_of<Part>);
}

template <class Whole, class Part>
Whole pack4(Part a, Part b, Part c, Part d) {
  return pack2<Whole>(a, b) | pack2<Whole>(c, d) << (2 * bits_of<Part>);
}

template <class Whole, class Part>
std::pair<Part, Part> unpack2(Whole whole) {
  return {Part(whole), Part(whole >> bits_of<Part>)};
}

template <class Whole, class Part>
std::array<Part, 4> unpack4(Whole whole) {
  constexpr unsigned bits = bits_of<Part>;
  return {Part(whole), Part(whole >> bits), Part(whole >> 2 * bits), Part(whole >> 3 * bits)};
}

template <class T>
T select(T a, T b, bool first) {
  return first ? a : b;
}

struct Selector {
  bool is_float = false;
  bool ftz = false;
};

template <class T>
T select_by_sign(Selector selector, T a, T b, uint32_t c) {
  return (selector.is_float ? flush(from_stored<float>(c), selector.ftz) >= 0 : int32_t(c) >= 0) ? a : b;
}

template <class Whole, class Part>
Definition define_halves(bool packs) {
  if constexpr (sizeof(Whole) == 4 || sizeof(Whole) == 8) {
    return packs ? vectorized<pack2<Whole, Part>>() : vectorized<unpack2<Whole, Part>>();
  } else {
    return packs ? lanewise<pack2<Whole, Part>>() : lanewise<unpack2<Whole, Part>>();
  }
}

template <class Whole, class Part>
Definition define_quarters(bool packs) {
  return packs ? lanewise<pack4<Whole, Part>>() : lanewise<unpack4<Whole, Part>>();
}

Choice define_packing(unsigned bits, size_t parts, bool packs) {
  if (parts == 2 && bits == 16) return define_halves<uint16_t, uint8_t>(packs);
  if (parts == 2 && bits == 32) return define_halves<uint32_t, uint16_t>(packs);
  if (parts == 2 && bits == 64) return define_halves<uint64_t, uint32_t>(packs);
  if (parts == 2 && bits == 128) return define_halves<__uint128_t, uint64_t>(packs);
  if (parts == 4 && bits == 32) return define_quarters<uint32_t, uint8_t>(packs);
  if (parts == 4 && bits == 64) return define_quarters<uint64_t, uint16_t>(packs);
  if (parts == 4 && bits == 128) return define_quarters<__uint128_t, uint32_t>(packs);
  return std::nullopt;
}

}  // namespace

Choice define_move(Form& form) {
  const ptx::Instruction& instruction = form.instruction();
  const Type type = form.type();
  if (form.opcode() == Opcode::selp) return by_storage(type, []<class T> { return vectorized<select<T>>(); });
  if (form.opcode() == Opcode::slct) {
    if (instruction.types.size() != 2) return std::nullopt;
    const Selector selector{instruction.types[1] == Type::f32, form.take(ptx::Modifier::ftz)};
    return by_storage(type, [&]<class T> { return lanewise<select_by_sign<T>>(selector); });
  }
  const size_t parts = std::max(instruction.sources.size(), instruction.results.size());
  if (parts > 1) return define_packing(info(type).bits, parts, instruction.sources.size() > 1);
  if (type == Type::pred) return Definition{copy_predicate, {Storage::predicate}, {Storage::predicate}};
  if (type == Type::b128) return lanewise<copy<__uint128_t>>();
  return by_storage(type, []<class T> { return vectorized<copy<T>>(); });
}

}  // namespace drywarp::isa
