// `drywarp debug`: its options, and the way from a request to one of its front ends.
#pragma once

#include "command_line.h"

namespace drywarp::cli {

std::unique_ptr<Tool> make_debug_tool();

// Puts gdb's spellings, such as -ex, into the command's own. `words` start with `debug`. After a first `--as-gdb` they
// have gdb's order too: options may follow the program, and only `--args` gives it arguments.
std::vector<std::string> from_gdb_words(const std::vector<std::string>& words);

}  // namespace drywarp::cli
