// Runs the toolkit's assembler, the only one that knows how many registers a kernel takes on a card.
#pragma once

#include "fatbin/container.h"

#include <map>
#include <optional>
#include <span>
#include <string>

namespace drywarp::fatbin {

// The cubin for `arch`, linked where the PTX is relocatable, and cached on disk.
// Empty where the toolkit is absent or refuses, as it does for an architecture that is too old for it or for the PTX.
std::optional<std::string> assemble(std::span<const Image* const> ptx_images, unsigned arch);

// What ptxas finds wrong with the images. Nothing where it takes them, is absent, or is too old to judge.
std::optional<std::string> find_assembler_errors(std::span<const Image* const> ptx_images, unsigned arch);

// The bytes of stack that each function takes when that kernel calls it. A function that ptxas inlines may be missing.
using FrameSizes = std::map<std::string, uint32_t, std::less<>>;
std::optional<FrameSizes> find_frame_sizes(std::span<const Image* const> ptx_images, unsigned arch,
                                           std::string_view kernel);

}  // namespace drywarp::fatbin
