// Runs a program with the virtual GPU loaded into it and into every process that it starts.
#pragma once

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
           const std::function<bool()>& report);

// The process of the program, once it has been launched.
int launched_process();

// Puts drywarp's nvidia-smi first on PATH.
void offer_nvidia_smi();

// Has the programs that are launched load one of the libraries in drywarp's own folder.
void preload(const std::string& library);

// Has them print their calls of CUDA.
void log_calls();

// Ends this process as the signal would, which tells a shell more than any exit status can.
[[noreturn]] void die_by_signal(int number);

}  // namespace drywarp::cli
