// The words of PTX as enumerations: types, state spaces, opcodes, modifiers and special registers.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace drywarp::ptx {

enum class TypeKind : uint8_t { predicate, bits, unsigned_integer, signed_integer, floating, packed };

enum class Type : uint8_t {
#define TYPE(name, bits, kind) name,
#include "ptx/ir/tables/types.def"
};

// How a register holds its 32 lanes: as one bit each, or as 4, 8 or 16 bytes each. Narrower values take 4 bytes, of
// which readers ignore the upper ones.
enum class Storage : uint8_t { predicate, word, double_word, quad_word };

enum class Space : uint8_t { generic, global, shared, shared_cluster, local, constant, param };

// The most that any form of an opcode depends on and affects besides its operands. isa::Description says exactly what.
enum class Effect : uint8_t {
  none,     // each lane's results are a function of that lane's sources
  reads,    // reads memory or the state of the warp
  writes,   // may also change memory
  control,  // decides what runs next; the machine carries it out
};

enum class Opcode : uint8_t {
#define OPCODE(name, spelling, has_result, effect, family) name,
#include "ptx/ir/tables/opcodes.def"
};

enum class Modifier : uint16_t {
#define SPELLED(name, spelling) name,
#include "ptx/ir/tables/modifiers.def"
};

// Who sees the same value of a special register.
enum class Variation : uint8_t { by_lane, by_warp, by_time };

enum class Special : uint8_t {
#define SPECIAL(name, spelling, type, variation) name,
#include "ptx/ir/tables/specials.def"
};

struct TypeInfo {
  std::string_view spelling;
  unsigned bits;
  TypeKind kind;
};

struct OpcodeInfo {
  std::string_view spelling;
  bool has_result;  // unless the first operand is an address
  Effect effect;
};

struct SpecialInfo {
  std::string_view spelling;
  Type type;
  Variation variation;
};

const TypeInfo& info(Type type);
const OpcodeInfo& info(Opcode opcode);
const SpecialInfo& info(Special special);
std::string_view spelling(Modifier modifier);

// Spellings carry no leading dot.
std::optional<Type> find_type(std::string_view spelling);
std::optional<Space> find_space(std::string_view spelling);
std::optional<Opcode> find_opcode(std::string_view spelling);
std::optional<Modifier> find_modifier(std::string_view spelling);
std::optional<Special> find_special(std::string_view spelling);

inline unsigned size_of(Type type) { return (info(type).bits + 7) / 8; }
inline bool is_signed(Type type) { return info(type).kind == TypeKind::signed_integer; }
inline bool is_integer(Type type) {
  return info(type).kind >= TypeKind::bits && info(type).kind <= TypeKind::signed_integer;
}
Storage storage_of(Type type);

// Addresses in these spaces are 32-bit offsets; the others are 64-bit pointers.
constexpr bool is_window(Space space) { return space != Space::generic && space != Space::global; }

}  // namespace drywarp::ptx
