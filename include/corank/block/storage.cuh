// Arrays for registers and shared memory that construct nothing, so that items need no default constructor.
#pragma once

#include "../detail/basics.cuh"

namespace corank::block {

// A thread's own items. They stay in registers as long as every index is a compile-time constant.
template <class T, int Count>
struct registers {
  static_assert(std::is_trivially_destructible_v<T>, "corank: items must be trivially destructible");

  __device__ registers() {}
  __device__ T& operator[](int index) { return items[index]; }
  __device__ const T& operator[](int index) const { return items[index]; }

  union {
    T items[Count];
  };
};

// Room for `Count` items, to be declared __shared__.
template <class T, int Count>
struct shared_array {
  static_assert(std::is_trivially_destructible_v<T>, "corank: items must be trivially destructible");

  __device__ T* data() { return reinterpret_cast<T*>(bytes); }
  __device__ T& operator[](int index) { return data()[index]; }

  alignas(detail::max(alignof(T), 16)) unsigned char bytes[sizeof(T) * Count];
};

}  // namespace corank::block
