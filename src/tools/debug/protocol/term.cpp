#include "debug_protocol/term.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "support/error.h"

namespace drywarp::debug {
namespace {

using Op = Term::Op;

double decode_small(uint64_t bits, int exponent_bits, int fraction_bits, bool has_infinity) {
  const int top = (1 << exponent_bits) - 1, one = 1 << fraction_bits;
  const int exponent = int(bits >> fraction_bits) & top, fraction = int(bits) & (one - 1);
  double magnitude =
      std::ldexp(exponent == 0 ? fraction : one + fraction, std::max(exponent, 1) - top / 2 - fraction_bits);
  if (exponent == top && (has_infinity || fraction == one - 1)) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits >> (exponent_bits + fraction_bits) & 1) != 0 ? -magnitude : magnitude;
}

uint64_t combine_reals(Op op, double a, double b) {
  switch (op) {
    case Op::add: return std::bit_cast<uint64_t>(a + b);
    case Op::subtract: return std::bit_cast<uint64_t>(a - b);
    case Op::multiply: return std::bit_cast<uint64_t>(a * b);
    case Op::divide: return std::bit_cast<uint64_t>(a / b);
    case Op::equal: return a == b;
    case Op::less: return a < b;
    default: return a <= b;
  }
}

uint64_t divide(Op op, bool is_signed, uint64_t a, uint64_t b) {
  if (b == 0) throw Error("Division by zero");
  if (!is_signed) return op == Op::divide ? a / b : a % b;
  if (int64_t(b) == -1) return op == Op::divide ? -a : 0;  // the host would trap on the least integer
  return uint64_t(op == Op::divide ? int64_t(a) / int64_t(b) : int64_t(a) % int64_t(b));
}

uint64_t combine_integers(Op op, bool is_signed, uint64_t a, uint64_t b) {
  switch (op) {
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::bit_and: return a & b;
    case Op::bit_or: return a | b;
    case Op::bit_xor: return a ^ b;
    case Op::shift_left: return b < 64 ? a << b : 0;
    case Op::shift_right:
      if (is_signed) return uint64_t(int64_t(a) >> std::min<uint64_t>(b, 63));
      return b < 64 ? a >> b : 0;
    case Op::equal: return a == b;
    case Op::less: return is_signed ? int64_t(a) < int64_t(b) : a < b;
    case Op::less_equal: return is_signed ? int64_t(a) <= int64_t(b) : a <= b;
    default: return divide(op, is_signed, a, b);
  }
}

uint64_t truncate(double real) {
  if (!(real >= -0x1p63 && real < 0x1p64)) throw Error("The value does not fit an integer.");
  return real < 0 ? uint64_t(int64_t(real)) : uint64_t(real);
}

}  // namespace

double decode_real(RealFormat format, uint64_t bits) {
  switch (format) {
    case RealFormat::f64: return std::bit_cast<double>(bits);
    case RealFormat::f32: return std::bit_cast<float>(uint32_t(bits));
    case RealFormat::f16: return decode_small(bits, 5, 10, true);
    case RealFormat::bf16: return decode_small(bits, 8, 7, true);
    case RealFormat::e4m3: return decode_small(bits, 4, 3, false);
    default: return decode_small(bits, 5, 2, true);
  }
}

Term Term::plus(uint64_t offset) const {
  if (offset == 0) return *this;
  if (is_constant()) return constant(value + offset);
  if (op == Op::add && operands[1].is_constant()) return operands[0].plus(operands[1].value + offset);
  return {.op = Op::add, .operands = {*this, constant(offset)}};
}

uint64_t evaluate(const Term& term, const TermContext& context) {
  if (term.is_constant()) return term.value;
  if (term.operands.empty()) return context.leaf(term);
  const uint64_t first = evaluate(term.operands[0], context);
  const bool is_signed = term.kind == Term::Kind::signed_;
  switch (term.op) {
    case Op::load: {
      uint64_t bits = 0;
      context.read(first, {reinterpret_cast<uint8_t*>(&bits), std::min<size_t>(term.value, sizeof bits)});
      return bits;
    }
    case Op::extend: return combine_integers(Op::shift_right, is_signed, first << (64 - term.value), 64 - term.value);
    case Op::widen: return std::bit_cast<uint64_t>(decode_real(RealFormat(term.value), first));
    case Op::narrow: return std::bit_cast<uint32_t>(float(std::bit_cast<double>(first)));
    case Op::to_real: return std::bit_cast<uint64_t>(is_signed ? double(int64_t(first)) : double(first));
    case Op::to_integer: return truncate(std::bit_cast<double>(first));
    case Op::choose: return evaluate(term.operands[first != 0 ? 1 : 2], context);
    default: break;
  }
  const uint64_t second = evaluate(term.operands[1], context);
  if (term.kind != Term::Kind::real) return combine_integers(term.op, is_signed, first, second);
  return combine_reals(term.op, std::bit_cast<double>(first), std::bit_cast<double>(second));
}

}  // namespace drywarp::debug
