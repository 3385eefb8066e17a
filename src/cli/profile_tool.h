// `drywarp profile`.
#pragma once

#include "tool.h"

namespace drywarp::cli {

std::unique_ptr<Tool> make_profile_tool();

}  // namespace drywarp::cli
