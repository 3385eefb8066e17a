// Items as plain words, for the loops that keep many of them in registers.
//
// The compiler gives each byte of a structure's padding a register of its own, which more than doubles the cost of
// merging, say, a 64-bit key with a 32-bit value. As words, such an item moves whole, and is itself only when compared.
#pragma once

#include <cstring>

#include "../block/storage.cuh"

namespace corank::detail {

template <class T>
struct alignas(T) words_of {
  unsigned words[sizeof(T) / sizeof(unsigned)];
};

template <class T>
inline constexpr bool may_be_padded =
    std::is_class_v<T> && std::is_trivially_copyable_v<T> && !std::has_unique_object_representations_v<T>;

template <class T>
using opaque_t =
    std::conditional_t<may_be_padded<T> && alignof(T) >= sizeof(unsigned) && sizeof(T) <= 64, words_of<T>, T>;

// Only for shared memory, with a barrier between the uses of the two types.
template <class T>
__device__ opaque_t<T>* opaque(const T* items) {
  return reinterpret_cast<opaque_t<T>*>(const_cast<T*>(items));
}

template <class T, class Compare>
struct compare_opaque {
  __device__ bool operator()(const opaque_t<T>& a, const opaque_t<T>& b) {
    if constexpr (std::is_same_v<opaque_t<T>, T>) {
      return compare(a, b);
    } else {
      block::registers<T, 2> items;
      memcpy(static_cast<void*>(&items[0]), &a, sizeof(T));
      memcpy(static_cast<void*>(&items[1]), &b, sizeof(T));
      return compare(items[0], items[1]);
    }
  }

  Compare compare;
};

}  // namespace corank::detail
