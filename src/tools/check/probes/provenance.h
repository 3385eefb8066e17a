// Follows the address of each access back to the kernel's parameters and the variables that it is computed from.
#pragma once

#include <deque>
#include <map>

#include "machine/program/program.h"

namespace drywarp::check {

struct Base {
  enum class Type : uint8_t { parameter, variable, shared, local };

  Type type = Type::parameter;                          // which is any of 64 bits, and may turn out to be no pointer
  machine::Segment segment = machine::Segment::global;  // of a variable
  uint64_t offset = 0;  // among the parameters, or in the segment, the shared memory or the frame
  uint64_t size = 0;    // of a local array

  friend auto operator<=>(const Base&, const Base&) = default;
};

struct Provenance {
  std::vector<Base> bases;  // sorted
  bool is_complete = true;  // no other pointer, such as one that was loaded, can have a part in the address

  friend bool operator==(const Provenance&, const Provenance&) = default;
};

class ProvenanceAnalysis {
 public:
  ProvenanceAnalysis(const machine::Kernel& kernel, const machine::FunctionCode& function);

  // For the loads, stores and atomics of the function's final code, in their order.
  Provenance of_next(const ptx::Instruction& access);

 private:
  using Key = std::tuple<uint32_t, uint32_t, ptx::Opcode>;
  static Key key_of(const ptx::Instruction& access) {
    return {access.position.line, access.position.column, access.opcode};
  }

  const ptx::Variable* variable_behind(const ptx::Operand& operand) const;
  const ptx::Variable* depot_behind(const ptx::Instruction& instruction) const;
  Provenance of_operand(const ptx::Operand& operand) const;
  Provenance of_result(const ptx::Instruction& instruction, size_t index) const;
  bool is_untraced(const ptx::Instruction& instruction, size_t index) const;
  void propagate(std::vector<uint32_t> work, bool judges_choices);

  const machine::Kernel& kernel_;
  const ptx::Function& function_;
  const ptx::Body& body_;
  std::vector<std::vector<uint32_t>> definitions_, readers_;  // by register
  std::vector<uint64_t> array_starts_;                        // the variable's index above the offset, sorted
  std::vector<Provenance> registers_;
  std::map<Key, std::deque<Provenance>> accesses_;
};

}  // namespace drywarp::check
