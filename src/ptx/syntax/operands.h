// Parses the operands of an instruction. What is more than a register, an immediate or a symbol is computed by
// instructions of its own, ahead of the one being parsed.
#pragma once

#include "ptx/syntax/scopes.h"

namespace drywarp::ptx {

class OperandParser {
 public:
  // `current` is the instruction being parsed, whose words have been read.
  OperandParser(const Module& module, const Unit& unit, Lexer& lexer, Scopes& scopes, Body& body,
                const Instruction& current)
      : module_(module), unit_(unit), lexer_(lexer), scopes_(scopes), body_(body), current_(current) {}

  // These append to `list`: an address in brackets, a pair `p|q`, or what the next one takes.
  void parse_operand(std::vector<Operand>& list);
  void parse_value_or_vector(std::vector<Operand>& list);
  Operand parse_value();
  Register expect_predicate();
  // The value, or the elements of the vector, that a name stands for.
  std::vector<Operand> look_up(const Token& name);

  // Adds an instruction ahead of the current one, and returns its result.
  Operand compute_first(Opcode opcode, std::vector<Type> types, std::vector<Operand> sources);

 private:
  void parse_named(std::vector<Operand>& list, bool in_brackets);
  std::vector<Operand> read_special(std::string_view name, std::string_view part);
  Operand parse_element(Operand array);
  const Variable& variable_of(const Operand& symbol) const;

  const Module& module_;
  const Unit& unit_;
  Lexer& lexer_;
  Scopes& scopes_;
  Body& body_;
  const Instruction& current_;
};

// The unsigned type of a register that holds so many bytes.
inline Type unsigned_type(uint64_t size) { return size <= 2 ? Type::u16 : size == 4 ? Type::u32 : Type::u64; }

}  // namespace drywarp::ptx
