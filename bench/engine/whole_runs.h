// Times short programs from start to exit, where starting and compiling count.
#pragma once

namespace bench {

// Prints the tables. Throws where a program fails.
void time_whole_runs();

}  // namespace bench
