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

namespace corank::detail {

// A pointer into shared memory in the 32 bits that the hardware uses. The compiler does arithmetic on plain pointers
// in 64 bits, and scales indices anew at every step, which costs a merge a sixth of its instructions.
template <class T>
class shared_cursor {
 public:
  __device__ explicit shared_cursor(const T* item) : address_(static_cast<unsigned>(__cvta_generic_to_shared(item))) {}

  __device__ const T& operator*() const { return *static_cast<const T*>(__cvta_shared_to_generic(address_)); }
  // In C++ this becomes an addition and a selection; in PTX it stays one predicated instruction.
  __device__ void advance_if(bool condition) {
    asm("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p add.u32 %0, %0, %2; }"
        : "+r"(address_)
        : "r"(unsigned{condition}), "n"(sizeof(T)));
  }
  __device__ bool operator<(shared_cursor other) const { return address_ < other.address_; }
  __device__ int operator-(shared_cursor earlier) const { return (address_ - earlier.address_) / unsigned{sizeof(T)}; }

 private:
  unsigned address_;
};

}  // namespace corank::detail
