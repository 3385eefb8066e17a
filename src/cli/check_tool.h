// The command `check`.
#pragma once

#include "tool.h"

#include "check_report/formats.h"

namespace drywarp::cli {

std::unique_ptr<Tool> make_check_tool();
// For a stand-in, which shows the report itself and decides what it means for the exit status.
std::unique_ptr<Tool> make_check_tool(std::function<void(const check::Report&)> print);

}  // namespace drywarp::cli
