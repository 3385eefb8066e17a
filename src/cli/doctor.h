// `drywarp doctor`: tries what drywarp depends on, and says how to get what is missing.
#pragma once

namespace drywarp::cli {

// Writes to standard output. Returns whether all that is needed works.
bool examine_machine();

}  // namespace drywarp::cli
