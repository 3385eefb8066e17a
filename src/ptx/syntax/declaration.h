// Parses the declaration of a variable, wherever it stands: in a module, a signature or a body.
#pragma once

#include "ptx/syntax/lexer.h"

namespace drywarp::ptx {

// Far above a card's 512 KiB of local memory a thread, and low enough that sums of sizes fit in 32 bits.
inline constexpr uint64_t max_frame_size = uint64_t{1} << 24;

// What a function keeps for a last parameter `name[]`, to which a call may pass any size up to this.
inline constexpr uint64_t unsized_parameter_size = 4096;

struct Declaration {
  Variable variable;
  std::optional<uint32_t> count;  // `name<count>`
  bool unsized = false;           // `name[]`
  std::vector<uint64_t> bounds;   // from the outermost to the width of a vector
  Position position;
};

// The state space that the next token names, if it names one.
std::optional<Space> peek_space(const Lexer& lexer);

// Reads from the state space up to the first name. A `.reg` parameter is passed as a `.param` one is.
Declaration parse_specifiers(Lexer& lexer);

// Reads `.attribute`'s list, and says whether that has `.managed`.
bool parse_attributes(Lexer& lexer);

// Reads a name, and its count or its array bounds.
Declaration parse_declarator(Lexer& lexer, Declaration specifiers);

// Gives the variable the next aligned offset from `end`, and moves `end` past it.
void place_in_frame(const Lexer& lexer, Declaration& declaration, uint32_t& end);

}  // namespace drywarp::ptx
