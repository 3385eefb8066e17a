// The command `check`.
#pragma once

#include "tool.h"

namespace drywarp::cli {

std::unique_ptr<Tool> make_check_tool();

}  // namespace drywarp::cli
