// The standard library's parallel algorithms, which nvcc cannot compile; for uint32_t and uint64_t.
#pragma once

#include <cstdint>

namespace host_peers {

template <class T>
struct algorithms {
  static void fill_random(T* first, T* last, std::uint64_t seed);
  static bool equal(const T* first, const T* last, const T* other);
  static void stable_sort(T* first, T* last);
};

}  // namespace host_peers
