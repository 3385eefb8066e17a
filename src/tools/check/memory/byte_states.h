// Which bytes of memory are written. Each word has a byte: four bits for that, and four for bytes that a copy has left
// unwritten.
#pragma once

#include "check/races/record.h"

namespace drywarp::check::byte_states {

inline constexpr uint8_t all_written = 0x0F;
inline constexpr unsigned copied_shift = 4;

// A copy of this many unwritten bytes in a row is no struct's padding.
inline constexpr uint64_t least_reported_run = 16;

// Stores to `bytes` of a word, of which `unwritten` get no value. Other threads may be storing to the rest. The bytes
// of `as_new` count as never copied.
inline void store(uint8_t& state, unsigned bytes, unsigned unwritten = 0, unsigned as_new = 0) {
  const auto own = uint8_t((bytes & ~unwritten) | (unwritten & ~as_new) << copied_shift);
  if (bytes == all_written) return poke(state, own);
  const auto others = uint8_t(~(bytes | bytes << copied_shift));
  for (uint8_t old = peek(state); uint8_t((old & others) | own) != old;) {
    if (__atomic_compare_exchange_n(&state, &old, uint8_t((old & others) | own), true, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED))
      return;
  }
}

inline bool is_written(const uint8_t* states, uint64_t offset) {
  return (peek(states[offset / 4]) >> offset % 4 & 1) != 0;
}
inline bool is_copied(const uint8_t* states, uint64_t offset) {
  return (peek(states[offset / 4]) >> (offset % 4 + copied_shift) & 1) != 0;
}

}  // namespace drywarp::check::byte_states
