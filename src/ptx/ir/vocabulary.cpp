#include "ptx/ir/vocabulary.h"

#include <array>
#include <unordered_map>

namespace drywarp::ptx {
namespace {

constexpr std::array type_table{
#define TYPE(name, bits, kind) TypeInfo{#name, bits, TypeKind::kind},
#include "ptx/ir/tables/types.def"
};

constexpr std::array opcodes{
#define OPCODE(name, spelling, has_result, effect, family) OpcodeInfo{spelling, has_result, Effect::effect},
#include "ptx/ir/tables/opcodes.def"
};

struct ModifierInfo {
  std::string_view spelling;
};

constexpr auto modifiers = std::to_array<ModifierInfo>({
#define SPELLED(name, spelling) {spelling},
#include "ptx/ir/tables/modifiers.def"
});

constexpr std::array specials{
#define SPECIAL(name, spelling, type, variation) SpecialInfo{spelling, Type::type, Variation::variation},
#include "ptx/ir/tables/specials.def"
};

template <class Enum, const auto& Table>
std::optional<Enum> find(std::string_view spelling) {
  // Never destroyed: programs launch kernels from their own static destructors.
  static const auto& index = *[] {
    auto* rows = new std::unordered_map<std::string_view, Enum>;
    for (size_t row = 0; row < Table.size(); ++row) rows->emplace(Table[row].spelling, Enum(row));
    return rows;
  }();
  const auto found = index.find(spelling);
  return found == index.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

const TypeInfo& info(Type type) { return type_table[size_t(type)]; }
const OpcodeInfo& info(Opcode opcode) { return opcodes[size_t(opcode)]; }
const SpecialInfo& info(Special special) { return specials[size_t(special)]; }
std::string_view spelling(Modifier modifier) { return modifiers[size_t(modifier)].spelling; }

std::optional<Type> find_type(std::string_view spelling) { return find<Type, type_table>(spelling); }
std::optional<Opcode> find_opcode(std::string_view spelling) { return find<Opcode, opcodes>(spelling); }
std::optional<Modifier> find_modifier(std::string_view spelling) { return find<Modifier, modifiers>(spelling); }
std::optional<Special> find_special(std::string_view spelling) { return find<Special, specials>(spelling); }

std::optional<Space> find_space(std::string_view spelling) {
  if (spelling == "global") return Space::global;
  if (spelling == "shared" || spelling == "shared::cta") return Space::shared;
  if (spelling == "shared::cluster") return Space::shared_cluster;
  if (spelling == "local") return Space::local;
  if (spelling == "const") return Space::constant;
  if (spelling == "param" || spelling == "param::entry" || spelling == "param::func") return Space::param;
  return std::nullopt;
}

Storage storage_of(Type type) {
  if (type == Type::pred) return Storage::predicate;
  const unsigned bits = info(type).bits;
  if (bits <= 32) return Storage::word;
  return bits == 64 ? Storage::double_word : Storage::quad_word;
}

}  // namespace drywarp::ptx
