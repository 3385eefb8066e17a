// Values as gdb prints them.
#pragma once

#include "debug_symbols/types.h"

namespace drywarp::debug {

// As it is now, for good. What is optimized out stays so, and a reference stays one.
Value fetch(const Value& value, const Scope& scope);

struct Style {
  char format = 0;           // gdb's letter: x, o, t, d, u, c or f
  bool names_types = false;  // of a pointer or a reference that is the whole value
  bool is_brief = false;     // `...` for all but scalars
};

std::string format_value(const Value& value, const Scope& scope, Style style = {});
// The same, with `<error: ...>` in the place of an Error.
std::string format_or_explain(const Value& value, const Scope& scope, Style style = {});

// With the members of a structure.
std::string format_definition(const Type& given);

}  // namespace drywarp::debug
