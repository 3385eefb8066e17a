// Keeps the virtual GPU in the environment of every program that this process starts, whatever it gives them.
#pragma once

#include "mapped_object.h"

namespace drywarp::loader {

// For the program's C library, before any of its code has run.
void watch_children(const MappedObject& c_library);

}  // namespace drywarp::loader
