// What the DWARF of one unit of PTX says, through LLVM's reader. Places in code are the numbers of lines.
#pragma once

#include <memory>

#include "debug_symbols/sections.h"
#include "debug_symbols/types.h"

namespace drywarp::debug {

// What is damaged or unknown counts as missing.
class DebugInfo {
 public:
  // A function, or a call of one that was inlined.
  struct Call {
    std::string function;
    uint32_t instance = 0;
    uint32_t scope = 0;  // the innermost of its blocks
    uint32_t first_line = 0;
    uint32_t call_file = 0;
    uint32_t call_line = 0;
  };

  // The sections must outlive it.
  explicit DebugInfo(const Sections& sections);
  ~DebugInfo();

  // The outermost first.
  std::vector<Call> calls_at(uint32_t place) const;
  // Of the scope, and then of those around it in its function.
  std::vector<Variable> variables(uint32_t scope, uint32_t place) const;
  const Type* result_type(uint32_t instance) const;

  // An enumerator too.
  std::optional<Value> find_global(const std::string& name) const;
  // By its name in the PTX.
  std::optional<Variable> find_static(const std::string& symbol) const;
  const Type* find_type(const std::string& name) const;

 private:
  class Reader;
  std::unique_ptr<Reader> reader_;
};

}  // namespace drywarp::debug
