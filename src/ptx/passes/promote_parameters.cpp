#include <map>

#include "ptx/passes/passes.h"

namespace drywarp::ptx {
namespace {

// What is stored at one offset of a variable.
struct Field {
  unsigned stored_size = 0;
  unsigned loaded_size = 0;
  Register reg = 0;
};

struct Usage {
  bool stays = false;
  std::map<int64_t, Field> fields;

  // Each load must find its bytes at the start of one field.
  bool is_regular() const {
    int64_t end = 0;
    for (const auto& [offset, field] : fields) {
      if (offset < end || (field.stored_size != 0 && field.loaded_size > field.stored_size)) return false;
      end = offset + std::max(field.stored_size, field.loaded_size);
    }
    return true;
  }
};

// The values that a plain ld.param or st.param of a named variable moves; none for any other instruction.
std::span<const Operand> values_of(const Instruction& instruction) {
  const bool is_store = instruction.opcode == Opcode::st;
  if ((!is_store && instruction.opcode != Opcode::ld) || instruction.space() != Space::param ||
      instruction.sources.empty())
    return {};
  const std::span values = is_store ? std::span(instruction.sources).subspan(1) : std::span(instruction.results);
  const bool is_plain =
      instruction.modifiers.size() == (values.size() > 1 ? 1 : 0) && values.size() == vector_width(instruction);
  return is_plain && instruction.sources[0].kind == Operand::Kind::body_variable && size_of(instruction.type()) <= 8
             ? values
             : std::span<const Operand>{};
}

std::vector<Usage> find_usages(const Body& body) {
  std::vector<Usage> usages(body.variables.size());
  for (const Instruction& instruction : body.instructions) {
    const std::span values = values_of(instruction);
    for (const Operand& operand : std::span(instruction.sources).subspan(values.empty() ? 0 : 1)) {
      if (operand.kind == Operand::Kind::body_variable) usages[operand.index].stays = true;
    }
    for (const Operand& operand : instruction.results) {
      if (operand.kind == Operand::Kind::body_variable) usages[operand.index].stays = true;
    }
    const unsigned size = size_of(instruction.type());
    for (size_t i = 0; i < values.size(); ++i) {
      Usage& usage = usages[instruction.sources[0].index];
      Field& field = usage.fields[instruction.sources[0].offset + int64_t(i * size)];
      if (instruction.opcode == Opcode::ld) {
        field.loaded_size = std::max(field.loaded_size, size);
      } else {
        usage.stays = usage.stays || (field.stored_size != 0 && field.stored_size != size);
        field.stored_size = size;
      }
    }
  }
  return usages;
}

// Takes the low bytes of `from`, and extends them as a load of `type` does.
Instruction copy(const Body& body, const Instruction& origin, const Operand& to, const Operand& from) {
  const Type type = origin.type();
  const auto fits = [&](const Operand& operand) {
    return !operand.is_register() || storage_of(body.registers[operand.index]) == storage_of(type);
  };
  const unsigned size = size_of(type);
  const Type integer = size == 1   ? (is_signed(type) ? Type::s8 : Type::u8)
                       : size == 2 ? (is_signed(type) ? Type::s16 : Type::u16)
                                   : (is_signed(type) ? Type::s32 : Type::u32);
  Instruction instruction = size == 8 || (size == 4 && fits(to) && fits(from))
                                ? origin.companion(Opcode::mov, {type}, {to}, {from})
                                : origin.companion(Opcode::cvt, {integer, integer}, {to}, {from});
  instruction.guard = origin.guard;
  return instruction;
}

}  // namespace

void promote_parameters(Code& code, const Function& function) {
  Body& body = code.body;
  std::vector<Usage> usages = find_usages(body);
  for (size_t index = 0; index < usages.size(); ++index) {
    Usage& usage = usages[index];
    usage.stays = usage.stays || index < function.parameters.size() + function.results.size() || !usage.is_regular();
    for (auto& [offset, field] : usage.fields) {
      if (!usage.stays)
        field.reg = body.add_register(std::max(field.stored_size, field.loaded_size) == 8 ? Type::b64 : Type::b32);
    }
  }
  rewrite_instructions(code, [&](Instruction instruction, std::vector<Instruction>& out) {
    const std::span values = values_of(instruction);
    if (values.empty() || usages[instruction.sources[0].index].stays) return out.push_back(std::move(instruction));
    const Operand& address = instruction.sources[0];
    for (size_t i = 0; i < values.size(); ++i) {
      const Operand field =
          Operand::of(usages[address.index].fields[address.offset + int64_t(i * size_of(instruction.type()))].reg);
      out.push_back(instruction.opcode == Opcode::st ? copy(body, instruction, field, values[i])
                                                     : copy(body, instruction, values[i], field));
    }
  });
}

}  // namespace drywarp::ptx
