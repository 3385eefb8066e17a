// An instruction that is ready to run: the function that computes it, and where its operands are.
#pragma once

#include <cstring>
#include <type_traits>

#include "isa/state.h"
#include "ptx/ir/instruction.h"

namespace drywarp::isa {

struct Definition;
struct Operation;

// Runs an operation for the `active` lanes, which are never none, and leaves the other lanes' registers alone.
// A result may share its slot with a source, so a handler reads a lane's sources before it writes anything over them.
using Handler = void (*)(const Operation& operation, Warp& warp, Mask active);

constexpr size_t size_of(ptx::Storage storage) {
  return storage == ptx::Storage::predicate ? sizeof(Mask) : size_t{2 * warp_size} << unsigned(storage);
}

// The place of an operand: an offset into the registers, or the address of an immediate repeated for all lanes.
struct Slot {
  uintptr_t offset = 0;
  uintptr_t register_mask = 0;  // all ones for a register

  std::byte* in(const Warp& warp) const {
    return reinterpret_cast<std::byte*>((reinterpret_cast<uintptr_t>(warp.registers) & register_mask) + offset);
  }
};

// The unsigned integer in which a register holds one lane's T.
template <class T>
using Stored = std::conditional_t<sizeof(T) <= 4, uint32_t, std::conditional_t<sizeof(T) == 8, uint64_t, __uint128_t>>;

template <class T>
inline constexpr ptx::Storage storage_for = std::is_same_v<T, bool> ? ptx::Storage::predicate
                                            : sizeof(T) <= 4        ? ptx::Storage::word
                                            : sizeof(T) == 8        ? ptx::Storage::double_word
                                                                    : ptx::Storage::quad_word;

// Narrow integers are extended by their own signedness, since ld and cvt may target a wider register.
template <class T>
constexpr Stored<T> to_stored(T value) {
  if constexpr (sizeof(T) >= 4) {
    return std::bit_cast<Stored<T>>(value);
  } else if constexpr (std::is_integral_v<T>) {
    return uint32_t(int32_t{value});
  } else {
    return std::bit_cast<std::conditional_t<sizeof(T) == 1, uint8_t, uint16_t>>(value);
  }
}

template <class T>
constexpr T from_stored(Stored<T> stored) {
  if constexpr (sizeof(T) >= 4) {
    return std::bit_cast<T>(stored);
  } else {
    return std::bit_cast<T>(std::conditional_t < sizeof(T) == 1, uint8_t, uint16_t > (stored));
  }
}

struct Operation {
  Handler run = nullptr;
  const Slot* results = nullptr;
  const Slot* sources = nullptr;
  uint64_t options = 0;  // the definition's own
  const ptx::Instruction* instruction = nullptr;
  const Definition* definition = nullptr;  // null for an instruction without effects

  template <class T>
  const Lanes<Stored<T>>& source(const Warp& warp, size_t index) const {
    return *reinterpret_cast<const Lanes<Stored<T>>*>(sources[index].in(warp));
  }

  template <class T>
  Lanes<Stored<T>>& result(const Warp& warp, size_t index) const {
    return *reinterpret_cast<Lanes<Stored<T>>*>(results[index].in(warp));
  }

  Mask predicate(const Warp& warp, size_t index) const {
    return *reinterpret_cast<const Mask*>(sources[index].in(warp));
  }

  void set_predicate(const Warp& warp, size_t index, Mask active, Mask value) const {
    Mask& target = *reinterpret_cast<Mask*>(results[index].in(warp));
    target = (target & ~active) | (value & active);
  }

  // What the address that is source `index` adds to its register.
  int64_t offset(size_t index) const { return instruction->sources[index].offset; }
};

}  // namespace drywarp::isa
