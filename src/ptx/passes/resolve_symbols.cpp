#include "ptx/passes/passes.h"

namespace drywarp::ptx {
namespace {

// Appends the instructions that compute an address, and returns the operand that then holds it.
Operand materialize(Body& body, const SymbolAddress& address, bool generic, const Instruction& user,
                    std::vector<Instruction>& out) {
  const auto emit = [&](Opcode opcode, std::vector<Type> types, std::vector<Operand> sources) {
    const Operand result = Operand::of(body.add_register(types[0]));
    out.push_back(user.companion(opcode, std::move(types), {result}, std::move(sources)));
    return result;
  };
  Operand value = Operand::integer(int64_t(address.offset));
  if (address.base) {
    const Type type = info(*address.base).type;
    const Operand base =
        emit(Opcode::special, {type}, {{.kind = Operand::Kind::special, .index = uint32_t(*address.base)}});
    value = emit(Opcode::add, {type}, {base, value});
    const bool wants_pointer = generic || storage_of(user.type()) == Storage::double_word;
    if (type == Type::u32 && wants_pointer) value = emit(Opcode::cvt, {Type::u64, Type::u32}, {value});
  }
  if (generic && address.space != Space::global) {
    value = emit(Opcode::cvta, {Type::u64}, {value});
    out.back().spaces = {address.space};
  }
  return value;
}

}  // namespace

void resolve_symbols(Code& code, bool is_kernel, const std::function<SymbolAddress(const Operand&)>& address_of) {
  rewrite_instructions(code, [&](Instruction instruction, std::vector<Instruction>& out) {
    bool in_frame = !is_kernel;
    for (Operand& source : instruction.sources) {
      if (source.kind < Operand::Kind::module_variable || instruction.opcode == Opcode::call) continue;
      SymbolAddress address = address_of(source);
      address.offset += uint64_t(source.offset);
      in_frame = in_frame || address.space == Space::local;
      const bool is_address = source.is_address;
      source = materialize(code.body, address, is_address && instruction.spaces.empty(), instruction, out);
      source.is_address = is_address;
    }
    if (in_frame) std::ranges::replace(instruction.spaces, Space::param, Space::local);
    out.push_back(std::move(instruction));
  });
}

}  // namespace drywarp::ptx
