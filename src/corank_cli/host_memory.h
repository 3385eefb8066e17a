// The limit that the host's memory sets where the GPU is a virtual one.
#pragma once

#include <cstddef>

namespace corank::cli {

// The most that each of so many devices should be asked for. A virtual GPU reports the memory of the card that it
// imitates, but takes the host's; for real cards there is no such limit.
std::size_t most_device_bytes(std::size_t devices);

}  // namespace corank::cli
