// How libdrywarp_io.so, as NVTX's tool, tells of the pools that a program describes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace drywarp::check {

// A pool and a piece are both known by their start. Adding a piece again resizes it.
enum class PoolEvent : uint8_t { add_pool, remove_pool, reset_pool, add_piece, remove_piece };

using PoolListener = void (*)(PoolEvent event, uint64_t start, size_t size);

// A variable of that type.
inline constexpr const char* pool_listener_name = "drywarp_pool_listener";

}  // namespace drywarp::check
