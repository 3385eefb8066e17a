// Tables of threads and of values. Each function throws an Error where there is nothing to show.
#pragma once

#include "debugger/session.h"

namespace drywarp::debug {

// Who is where in the resident blocks, and what they wait for.
std::string threads_table(Session& session);
std::string blocks_table(Session& session);
std::string breakpoints_table(Session& session);

// An expression in each lane of the focus's warp.
std::string lanes_table(Session& session, const std::string& expression, char format);
// An array as rows and columns. With the layout `a`, `b` or `c`, the lanes' parts of that operand of mma.
std::string matrix_table(Session& session, const std::string& expressions, char layout);
// gdb's `x`, whose `format` is like 8xw.
std::string memory_table(Session& session, const std::string& expression, std::string_view format);

}  // namespace drywarp::debug
