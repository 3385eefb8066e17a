// The words of an instruction, as a family reads them to choose a definition.
#pragma once

#include <initializer_list>
#include <optional>

#include "isa/definition.h"

namespace drywarp::isa {

// A modifier that no one takes makes the instruction unsupported, so none is ever ignored by accident.
class Form {
 public:
  explicit Form(const ptx::Instruction& instruction) : instruction_(instruction), left_(instruction.modifiers) {}

  const ptx::Instruction& instruction() const { return instruction_; }
  ptx::Opcode opcode() const { return instruction_.opcode; }
  ptx::Type type() const { return instruction_.type(); }

  bool take(ptx::Modifier modifier) { return take_one_of({modifier}).has_value(); }

  // The first one written, if several are.
  std::optional<ptx::Modifier> take_one_of(std::initializer_list<ptx::Modifier> choices) {
    const auto found = std::ranges::find_first_of(left_, choices);
    if (found == left_.end()) return std::nullopt;
    const ptx::Modifier taken = *found;
    left_.erase(found);
    return taken;
  }

  std::optional<ptx::MatrixShape> take_shape() {
    return take(ptx::Modifier::matrix_shape) ? std::optional(instruction_.shape) : std::nullopt;
  }

  // For modifiers that make no difference on this machine.
  void ignore(std::initializer_list<ptx::Modifier> modifiers) {
    while (take_one_of(modifiers)) {
    }
  }

  bool all_taken() const { return left_.empty(); }

 private:
  const ptx::Instruction& instruction_;
  std::vector<ptx::Modifier> left_;
};

}  // namespace drywarp::isa
