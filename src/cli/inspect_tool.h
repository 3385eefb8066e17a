// The command `inspect`.
#pragma once

#include "tool.h"

namespace drywarp::cli {

std::unique_ptr<Tool> make_inspect_tool();

}  // namespace drywarp::cli
