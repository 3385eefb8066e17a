// The front end for editors: the Debug Adapter Protocol on standard input and output.
#pragma once

#include "debugger/inferior.h"

namespace drywarp::debug {

// What an editor's `launch` asks for.
struct LaunchWish {
  std::string program;
  std::vector<std::string> arguments;
  std::vector<std::pair<std::string, std::string>> options;  // of the command, by name
};

// Makes the program ready, and returns what `debug` returns for it.
using PrepareProgram = std::function<int(const LaunchWish& wish, const std::function<int(Program)>& debug)>;

// Serves one session, and returns the exit status.
int run_adapter(const PrepareProgram& prepare);

}  // namespace drywarp::debug
