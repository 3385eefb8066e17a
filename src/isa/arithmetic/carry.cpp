// Extended-precision integer arithmetic: add, sub and mad that read or write the carry flag.
#include "isa/types.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Opcode;

// Every one of these instructions adds two terms and a carry. As on a card, a subtraction adds the complement, so
// after one the flag is set where nothing was borrowed.
struct Terms {
  bool subtracts = false;
  bool high = false;  // which half of a product
  bool is_signed = false;
};

template <class T>
std::pair<T, bool> sum(Terms terms, T a, T b, bool carry) {
  const T partial = a + (terms.subtracts ? ~b : b);
  const T total = partial + T{carry};
  return {total, (partial < a) | (total < partial)};
}

template <class T>
std::pair<T, bool> first_sum(Terms terms, T a, T b) {
  return sum(terms, a, b, terms.subtracts);
}

template <class T>
T last_sum(Terms terms, T a, T b, bool carry) {
  return sum(terms, a, b, carry).first;
}

template <class T>
std::pair<T, bool> product_sum(Terms terms, T a, T b, T c, bool carry) {
  using Signed = std::make_signed_t<T>;
  const Wide<T> product = terms.is_signed ? Wide<T>(Wide<Signed>{Signed(a)} * Signed(b)) : Wide<T>{a} * b;
  return sum(terms, T(terms.high ? product >> bits_of<T> : product), c, carry);
}

template <class T>
std::pair<T, bool> first_product_sum(Terms terms, T a, T b, T c) {
  return product_sum(terms, a, b, c, false);
}

template <class T>
T last_product_sum(Terms terms, T a, T b, T c, bool carry) {
  return product_sum(terms, a, b, c, carry).first;
}

}  // namespace

Choice define_carry(Form& form) {
  if (!ptx::is_integer(form.type()) || ptx::size_of(form.type()) < 4) return std::nullopt;
  const Opcode opcode = form.opcode();
  const bool writes_carry = form.take(Modifier::cc);
  Terms terms{.subtracts = opcode == Opcode::sub || opcode == Opcode::subc, .is_signed = ptx::is_signed(form.type())};
  if (opcode == Opcode::mad || opcode == Opcode::madc) {
    terms.high = form.take_one_of({Modifier::lo, Modifier::hi}) == Modifier::hi;
  }
  return by_storage(form.type(), [&]<class T>() -> Choice {
    switch (opcode) {
      case Opcode::add:
      case Opcode::sub: return lanewise<first_sum<T>>(terms);
      case Opcode::addc:
      case Opcode::subc: return writes_carry ? lanewise<sum<T>>(terms) : lanewise<last_sum<T>>(terms);
      case Opcode::mad: return lanewise<first_product_sum<T>>(terms);
      case Opcode::madc: return writes_carry ? lanewise<product_sum<T>>(terms) : lanewise<last_product_sum<T>>(terms);
      default: return std::nullopt;
    }
  });
}

}  // namespace drywarp::isa
