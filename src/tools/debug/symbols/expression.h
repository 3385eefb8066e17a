// Compiles C++ expressions, with gdb's `@` and `$`. Both functions throw an Error that says what is wrong.
#pragma once

#include "debug_symbols/types.h"

namespace drywarp::debug {

Value compile_expression(std::string_view text, const Scope& scope);
// Several, with commas between them.
std::vector<Value> compile_list(std::string_view text, const Scope& scope);
// Null if the text is not the name of one.
const Type* compile_type(std::string_view text, const Scope& scope);

}  // namespace drywarp::debug
