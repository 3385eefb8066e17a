// The settings of the Jacobi methods. Here LAPACK's own methods stand in, and always reach full accuracy.
#pragma once

#include "call.h"

namespace drywarp::cusolver {

// Notes that a routine has used the call's settings.
void use_jacobi_settings(const Call& c);

}  // namespace drywarp::cusolver
