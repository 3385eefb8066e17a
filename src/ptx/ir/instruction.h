// One PTX instruction, with its words and operands taken apart.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "ptx/ir/vocabulary.h"

namespace drywarp::ptx {

using Register = uint32_t;

// A place in PTX text, counted from 1.
struct Position {
  uint32_t line = 0;
  uint32_t column = 0;
};

// Instructions reach src/isa with only the kinds up to `sink`; the passes rewrite the others.
struct Operand {
  enum class Kind : uint8_t {
    reg,              // index: the register
    integer,          // value
    float32,          // value: the bits
    float64,          // value: the bits
    sink,             // `_`
    special,          // index: a Special; only as the source of Opcode::special
    module_variable,  // index into Module::variables
    body_variable,    // index into Body::variables
    function,         // index into Module::functions
  };

  Kind kind = Kind::sink;
  bool is_address = false;  // written in brackets
  uint32_t index = 0;
  int64_t value = 0;   // of an immediate
  int64_t offset = 0;  // what an address or a variable adds to its base

  static Operand of(Register reg) { return {.kind = Kind::reg, .index = reg}; }
  static Operand integer(int64_t value) { return {.kind = Kind::integer, .value = value}; }
  bool is_register() const { return kind == Kind::reg; }
  bool is_immediate() const { return kind >= Kind::integer && kind <= Kind::float64; }

  // An immediate where a value of `type` is wanted. A double-precision literal is rounded to fit a word, but ptxas
  // does not widen a `0f` literal: its bits stay as they are.
  uint64_t bits_as(Type type) const {
    if (kind == Kind::float64 && storage_of(type) == Storage::word)
      return std::bit_cast<uint32_t>(float(std::bit_cast<double>(value)));
    return uint64_t(value);
  }

  bool operator==(const Operand&) const = default;
};

struct Guard {
  static constexpr Register always = ~Register{0};

  Register predicate = always;
  bool negated = false;

  explicit operator bool() const { return predicate != always; }
};

// D (m by n) = A (m by k) times B (k by n) plus C. An instruction that only moves a matrix has no k.
struct MatrixShape {
  uint16_t m = 0, n = 0, k = 0;

  bool operator==(const MatrixShape&) const = default;
};

// What a layer above hangs on an instruction of its own making.
class Attachment {
 public:
  virtual ~Attachment() = default;
};

// Vectors `{a, b}`, pairs `p|q` and the coordinates in `[texture, {x, y}]` are flattened, in the order written.
// The carry flag is a predicate: the last result of a `.cc` instruction, the last source of addc, subc and madc.
// The accumulator of a wgmma is its results, and its last sources too.
// A source written `!p` is computed by an instruction of its own. A call's sources are the function, then the
// arguments; its results are the variables that receive the function's.
struct Instruction {
  Opcode opcode = Opcode::unknown;
  std::vector<Type> types;  // these three in the order written
  std::vector<Space> spaces;
  std::vector<Modifier> modifiers;
  std::vector<Operand> results;
  std::vector<Operand> sources;
  std::vector<uint32_t> targets;  // of bra and brx: labels, then basic blocks once control flow is built
  Guard guard;
  MatrixShape shape;  // with Modifier::matrix_shape

  std::string_view spelling;  // such as "add.rn.f32"; empty where a pass made the instruction
  Position position;
  uint32_t location = 0;  // index into Body::locations
  std::shared_ptr<const Attachment> attachment;

  bool has(Modifier modifier) const { return std::ranges::find(modifiers, modifier) != modifiers.end(); }
  Type type() const { return types.empty() ? Type::b32 : types.front(); }
  Space space() const { return spaces.empty() ? Space::generic : spaces.front(); }
  // Addresses take the spaces in order. One more than those, the mbarrier of a bulk copy, is in the first.
  Space space_of_address(size_t ordinal) const { return ordinal < spaces.size() ? spaces[ordinal] : space(); }
  Effect effect() const { return info(opcode).effect; }

  // An instruction for a pass to put next to this one, which takes this one's place in the source.
  Instruction companion(Opcode new_opcode, std::vector<Type> new_types, std::vector<Operand> new_results,
                        std::vector<Operand> new_sources) const {
    return {.opcode = new_opcode,
            .types = std::move(new_types),
            .results = std::move(new_results),
            .sources = std::move(new_sources),
            .position = position,
            .location = location};
  }

  // Calls `visit` with each register that the instruction reads, the guard included.
  template <class Visit>
  void for_each_use(Visit visit) const {
    if (guard) visit(guard.predicate);
    for (const Operand& source : sources) {
      if (source.is_register()) visit(source.index);
    }
  }

  template <class Visit>
  void for_each_definition(Visit visit) const {
    for (const Operand& result : results) {
      if (result.is_register()) visit(result.index);
    }
  }
};

// The number of the first warpgroup's barrier. A program can name only those below it.
inline constexpr uint32_t warpgroup_barriers = 16;

inline bool uses_stack_top(Opcode opcode) {
  return opcode == Opcode::alloca || opcode == Opcode::stacksave || opcode == Opcode::stackrestore;
}

inline size_t vector_width(const Instruction& instruction) {
  if (instruction.has(Modifier::v8)) return 8;
  if (instruction.has(Modifier::v4)) return 4;
  return instruction.has(Modifier::v2) ? 2 : 1;
}

}  // namespace drywarp::ptx
