// `drywarp profile`.
#pragma once

#include "tool.h"

#include "profile/report/profile.h"

namespace drywarp::cli {

std::unique_ptr<Tool> make_profile_tool();
// For a stand-in, which shows the report itself.
std::unique_ptr<Tool> make_profile_tool(std::function<void(const profile::Profile&)> print);

}  // namespace drywarp::cli
