// What the card's assembler can tell about a function's registers without running it.
#pragma once

#include <vector>

#include "ptx/ir/control_flow.h"

namespace drywarp::profile {

struct RegisterFacts {
  const ptx::Instruction* definition = nullptr;  // where there is only one
  uint32_t definitions = 0;
  uint32_t uses = 0;
  uint32_t uses_in_sums = 0;
  uint32_t uses_in_logic = 0;
  uint32_t uses_as_address = 0;
  uint32_t low_zeros = 64;    // bits that are zero in every value
  bool is_uniform = true;     // no value derives from the lane or from memory
  bool follows_data = false;  // some value depends on what differs between lanes in memory
};

// It points into the code.
class FunctionFacts {
 public:
  explicit FunctionFacts(const ptx::Code& code);

  const RegisterFacts& operator[](ptx::Register reg) const { return registers_[reg]; }
  // Without an address's offset.
  uint32_t low_zeros(const ptx::Operand& operand) const;
  bool is_uniform(const ptx::Operand& operand) const {
    return !operand.is_register() || registers_[operand.index].is_uniform;
  }
  bool follows_data(const ptx::Operand& operand) const {
    return operand.is_register() && registers_[operand.index].follows_data;
  }

 private:
  void trace_data(const ptx::Code& code);
  uint32_t low_zeros_of_result(const ptx::Instruction& instruction) const;
  bool has_uniform_result(const ptx::Instruction& instruction) const;

  std::vector<RegisterFacts> registers_;
};

bool is_logic(ptx::Opcode opcode);

}  // namespace drywarp::profile
