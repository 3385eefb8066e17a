// Linked PTX: the variables and functions of one or more translation units.
#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "ptx/ir/instruction.h"

namespace drywarp::ptx {

constexpr uint64_t align_up(uint64_t offset, uint64_t alignment) { return (offset + alignment - 1) & ~(alignment - 1); }

// The text of one translation unit, and what messages call it.
struct Source {
  std::string name;
  std::string text;
};

enum class Linkage : uint8_t { internal, visible, weak, external };

// A pointer within a variable's initial value.
struct Relocation {
  uint64_t at = 0;
  uint8_t size = 8;
  uint8_t shift = 0;     // in bits: packed structs hold an address byte by byte
  bool generic = false;  // otherwise an address in the target's own state space
  Operand target;        // a module variable or a function, with its offset
};

struct Variable {
  std::string_view name;
  Space space = Space::global;
  Linkage linkage = Linkage::internal;
  bool managed = false;
  Type element = Type::b8;
  bool is_register = false;  // a parameter that is declared with `.reg`
  bool is_opaque = false;    // a reference to a texture, a sampler or a surface
  uint64_t size = 0;
  uint32_t alignment = 1;
  uint32_t frame_offset = 0;       // of parameters and local variables
  std::vector<std::byte> initial;  // zeros follow
  std::vector<Relocation> relocations;

  bool is_dynamic_shared() const { return space == Space::shared && linkage == Linkage::external; }
};

// The directives that limit how a kernel may be launched.
struct LaunchBounds {
  using Extent = std::array<uint32_t, 3>;

  std::optional<Extent> max_threads;
  std::optional<Extent> required_threads;
  std::optional<Extent> required_cluster;
  std::optional<uint32_t> max_cluster_blocks;
  bool explicit_cluster = false;
  bool grid_counts_clusters = false;  // and the block has its required size, as under __block_size__
};

// A function's signature. Its body is parsed only when a launch needs it: most kernels of a program never run.
struct Function {
  std::string_view name;
  Linkage linkage = Linkage::internal;
  bool is_kernel = false;
  std::vector<Variable> parameters;
  std::vector<Variable> results;
  uint32_t signature_size = 0;  // bytes that the parameters, then the results, take
  LaunchBounds bounds;

  uint32_t unit = 0;
  std::string_view body;  // with its braces; empty for a declaration
  Position body_position;
  std::string_view unknown_directive;  // the first before the body, which makes only this function unusable
  Position unknown_position;

  bool is_defined() const { return !body.empty(); }
};

struct Unit {
  std::unique_ptr<const Source> source;  // names and spellings point into it
  uint32_t version = 0;                  // 90 for PTX 9.0
  uint32_t target = 0;                   // 75 for sm_75
  bool debug = false;                    // compiled with -G, which the assembler does not optimize
  std::map<uint32_t, std::string> files;
  std::unordered_map<std::string_view, Operand> symbols;  // module variables and functions
  std::deque<std::string> numbered_names;                 // that `name<count>` stands for
  // The module variables that bodies declare, by the start of the declaration in the text.
  std::unordered_map<const char*, std::vector<uint32_t>> statics;
};

struct Module {
  std::vector<Unit> units;
  std::vector<Variable> variables;
  std::vector<Function> functions;
};

// A place in the user's source. Location 0 of every body is "unknown".
struct Location {
  uint32_t file = 0;  // key of Unit::files
  uint32_t line = 0;
  uint32_t column = 0;
  uint32_t inlined_at = 0;  // the location of the call
};

struct Body {
  std::vector<Instruction> instructions;
  std::vector<uint32_t> labels;     // the instruction that each one precedes
  std::vector<Type> registers;      // only those that the instructions name
  std::vector<Variable> variables;  // parameters, results, then what the body declares
  std::vector<Location> locations{1};
  uint32_t frame_size = 0;
  uint32_t frame_alignment = 16;

  Register add_register(Type type) {
    registers.push_back(type);
    return Register(registers.size() - 1);
  }
};

}  // namespace drywarp::ptx
