// Tells whether a dependent launch of a kernel has anything to gain, or to get wrong, by starting early.
#pragma once

#include "ptx/ir/control_flow.h"

namespace drywarp::isa {

// Whether a thread can come to an access to global memory, or a call, without passing griddepcontrol.wait.
bool acts_before_grid_wait(const ptx::Code& code);

}  // namespace drywarp::isa
