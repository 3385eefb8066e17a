// Runs the toolkit's assembler, the only one that knows how many registers a kernel takes on a card.
#pragma once

#include "fatbin/container.h"

#include <optional>
#include <span>
#include <string>

namespace drywarp::fatbin {

// The cubin for `arch`, linked where the PTX is relocatable, and cached on disk.
// Empty where the toolkit is absent or refuses, as it does for an architecture that is too old for it or for the PTX.
std::optional<std::string> assemble(std::span<const Image* const> ptx_images, unsigned arch);

}  // namespace drywarp::fatbin
