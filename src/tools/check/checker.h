// The observer behind `drywarp check`.
#pragma once

#include "check/reporter.h"
#include "runtime/observer.h"

namespace drywarp::check {

// Null unless the process runs under that command.
std::unique_ptr<runtime::Observer> make_checker();

// For a debugger, before a launch runs: `listener` hears of the findings of its threads.
void listen_to(machine::GridObserver& grid, Listener listener);

// Lets the work that was issued end, and gives the command's text for what has occurred since the last call.
std::string report_new_findings();

}  // namespace drywarp::check
