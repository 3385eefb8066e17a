// What the assembler says of the registers that a kernel spills.
#pragma once

#include "fatbin/container.h"

#include <span>

namespace drywarp::fatbin {

// The bytes that its stores to the stack move, if each runs once. Zero where the assembler is absent.
uint32_t find_spill_stores(std::span<const Image* const> ptx_images, unsigned arch, std::string_view kernel);

}  // namespace drywarp::fatbin
