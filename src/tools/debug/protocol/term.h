// An expression without its types, as the command compiles it and the program's process evaluates it.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace drywarp::debug {

enum class RealFormat : uint8_t { f64, f32, f16, bf16, e4m3, e5m2 };

double decode_real(RealFormat format, uint64_t bits);

// Every value is 64 bits: an integer, extended by its signedness, or a double.
struct Term {
  enum class Op : uint8_t {
    constant,
    reg,      // `name`, extended with zeros
    special,  // `name`, such as %tid.x
    symbol,   // the generic address of the PTX variable `name`, or without one of the block's shared memory
    load,     // `value` bytes
    extend,   // the low `value` bits
    widen,    // from the RealFormat `value`
    narrow,   // to the bits of a float
    to_real,
    to_integer,
    add,
    subtract,
    multiply,
    divide,
    remainder,
    bit_and,
    bit_or,
    bit_xor,
    shift_left,
    shift_right,
    equal,
    less,
    less_equal,
    choose,  // evaluates only one of the last two
  };
  enum class Kind : uint8_t { unsigned_, signed_, real };

  Op op = Op::constant;
  Kind kind = Kind::unsigned_;
  uint64_t value = 0;
  std::string name;
  std::vector<Term> operands;

  static Term constant(uint64_t bits) { return {.value = bits}; }
  static Term named(Op op, std::string name) { return {.op = op, .name = std::move(name)}; }
  // The address so many bytes on.
  Term plus(uint64_t offset) const;
  bool is_constant() const { return op == Op::constant; }
};

// The thread for which a term is evaluated. Both members throw an Error where they cannot answer.
class TermContext {
 public:
  // For a register, a special one or a symbol.
  virtual uint64_t leaf(const Term& term) const = 0;
  virtual void read(uint64_t address, std::span<uint8_t> bytes) const = 0;

 protected:
  ~TermContext() = default;
};

uint64_t evaluate(const Term& term, const TermContext& context);

}  // namespace drywarp::debug
