// A thread's calls as the source has them, and what names mean in each.
#pragma once

#include "debugger/inferior.h"

namespace drywarp::debug {

struct Frame {
  const UnitSymbols* unit = nullptr;
  UnitSymbols::Location location;
  uint32_t depth = 0;  // of the call that is not inlined

  const UnitSymbols::Level& level() const { return unit->levels_at(location.place).at(location.level); }
  bool is_inlined() const { return location.level != 0; }
  // "gemm.cu:14"
  std::string place() const;
};

// The kernel's first.
std::vector<Frame> frames_of(const Module& module, const CallStack& stack);

// The innermost frame that is the user's, or else the kernel's own.
Frame users_frame(const Module& module, const CallStack& stack);

// As the kernel got them. Without DWARF they are $arg0, $arg1 and so on.
std::vector<Variable> parameters_of(const Launch& launch);

// What there is to see depends on the members that are set.
class FrameScope final : public Scope {
 public:
  Inferior* inferior = nullptr;
  View view;
  std::optional<Frame> frame;
  Units units;
  const std::vector<Value>* history = nullptr;

  std::vector<Variable> variables() const;

  std::optional<Value> find(const std::string& name) const override;
  const Type* find_type(const std::string& name) const override;
  uint64_t evaluate(const Term& term) const override;
  Bytes read(uint64_t address, uint64_t size) const override;

 private:
  std::optional<Value> find_special(const std::string& name) const;
  std::optional<Value> find_parameter(const std::string& name) const;
};

}  // namespace drywarp::debug
