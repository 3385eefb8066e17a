// What stands for an output that the caller does not want.
#pragma once

#include "detail/basics.cuh"

namespace corank {

inline constexpr struct discard_t {
} discard;

namespace detail {

// Whether an output is to be written. Within the library, a null pointer also means that it is not.
template <class Out>
__host__ __device__ bool is_wanted(const Out& out) {
  if constexpr (std::is_pointer_v<Out>) {
    return out != nullptr;
  } else {
    return !std::is_same_v<Out, discard_t>;
  }
}

// Writes what `make()` gives, which is not called for an unwanted output.
template <class Out, class Make>
__device__ void put(Out out, count_t index, Make make) {
  if constexpr (!std::is_same_v<Out, discard_t>) {
    if (detail::is_wanted(out)) out[index] = make();
  }
}

}  // namespace detail
}  // namespace corank
