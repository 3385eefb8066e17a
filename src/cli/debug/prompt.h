// The front end for a terminal and for scripts.
#pragma once

#include "debugger/inferior.h"

namespace drywarp::debug {

// Runs the commands, and then unless `is_batch` those of the user. Returns the exit status, which as in gdb is 1 if a
// batch's last command has failed.
int run_prompt(Program program, const std::vector<std::string>& first_commands, bool is_batch);

}  // namespace drywarp::debug
