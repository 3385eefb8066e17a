// Holds the host's side of a copy against what the host has there, as far as the system and malloc can tell.
#pragma once

#include "check/context.h"
#include "runtime/memory/transfer.h"

namespace drywarp::check {

// On the calling thread, before the copy.
void check_pageable_sides(Process& process, const runtime::Copy& copy);

}  // namespace drywarp::check
