// Runs a program with the virtual GPU loaded into it and into every process that it starts.
#pragma once

#include "support/report.h"

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace drywarp::cli {

// Waits for the program, passes signals on to it, and returns the command's exit status. Where a signal killed it,
// the same signal ends this process. `arguments` starts with the name that the program sees as its own.
// `report`, if given, is called once the program and the CUDA programs that it left running have ended. It returns
// whether a status of 0 is to become 1.
int launch(const std::filesystem::path& executable, const std::vector<std::string>& arguments,
           const FailureMark& failure, const std::function<bool()>& report);

// The process of the program, once it has been launched.
int launched_process();

// Ends this process as the signal would, which tells a shell more than any exit status can.
[[noreturn]] void die_by_signal(int number);

}  // namespace drywarp::cli
