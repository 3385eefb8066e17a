// One unit of PTX as a map between its lines and the source's.
#pragma once

#include <set>

#include "debug_symbols/debug_info.h"
#include "ptx/ir/module.h"

namespace drywarp::debug {

// Where a breakpoint is wanted: at a line or in a function, of any file of the user's if none is given.
struct LocationSpec {
  std::string file;
  uint32_t line = 0;
  std::string function;

  bool names_file(const std::string& path) const;
};

// A place is the number of a line of the PTX. Without line information, the PTX is its own source.
class UnitSymbols {
 public:
  // A function at some place, or a call that is inlined in it there.
  struct Level {
    const std::string* function = nullptr;
    const std::string* file = nullptr;
    uint32_t line = 0;
    uint32_t instance = 0;   // tells the inlined copies of a function apart
    bool is_system = false;  // it is the toolkit's or a library's, and `step` passes over it
  };

  struct Location {
    uint32_t place = 0;
    size_t level = 0;
  };

  // Throws an Error if the PTX is malformed.
  explicit UnitSymbols(ptx::Source source);

  const ptx::Source& source() const { return *module_.units[0].source; }
  const ptx::Function* find_function(std::string_view symbol) const;
  // Null unless it was built with -G.
  const DebugInfo* debug_info() const { return debug_info_.get(); }
  // Null if no code comes from it.
  const std::string* find_file(const LocationSpec& spec) const;

  std::vector<Statement> statements(uint32_t unit) const;
  // The outermost first, and at least one.
  const std::vector<Level>& levels_at(uint32_t place) const;
  std::vector<Variable> variables(Location location) const;
  std::vector<Location> resolve(const LocationSpec& spec) const;
  // The user's functions and files.
  std::vector<std::string> location_names() const;
  // None without DWARF.
  std::vector<Variable> parameters(const ptx::Function& function) const;

  // Null for a name that the function at that place does not declare.
  const Type* register_type(uint32_t place, const std::string& name) const;
  // The PTX for that line of the source, with the number of each line.
  std::vector<std::pair<uint32_t, std::string_view>> code_for(Location location) const;

 private:
  struct Row {
    uint32_t place = 0;
    std::vector<Level> levels;
    const ptx::Function* function = nullptr;
    uint32_t basic_block = 0;
    bool is_prologue = false;
  };

  class Scanner;

  const Row& row_at(uint32_t place) const;
  const std::string* intern(std::string name) { return &*names_.insert(std::move(name)).first; }
  uint32_t nearest_line(const LocationSpec& spec) const;

  ptx::Module module_;
  Sections sections_;
  std::unique_ptr<DebugInfo> debug_info_;
  std::set<std::string> names_;
  std::map<const std::string*, bool> files_;                                           // whether each is the system's
  std::map<std::pair<const std::string*, const std::string*>, uint32_t> first_lines_;  // by function and file
  std::vector<Row> rows_;                                                              // in order
};

}  // namespace drywarp::debug
