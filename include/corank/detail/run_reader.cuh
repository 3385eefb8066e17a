// One thread's place in a sorted run in shared memory, with the item there in a register.
#pragma once

#include <cstring>

#include "basics.cuh"

namespace corank::detail {

// From C++, the compiler makes branches or extra copies of these. In PTX they stay two predicated instructions.
__device__ inline void load_next_if(bool condition, unsigned& place, unsigned (&words)[1]) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p add.u32 %0, %0, 4; @p ld.shared.b32 %1, [%0]; }"
               : "+r"(place), "+r"(words[0])
               : "r"(unsigned{condition}));
}

__device__ inline void load_next_if(bool condition, unsigned& place, unsigned (&words)[2]) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0; @p add.u32 %0, %0, 8; @p ld.shared.v2.b32 {%1, %2}, [%0]; }"
               : "+r"(place), "+r"(words[0]), "+r"(words[1])
               : "r"(unsigned{condition}));
}

__device__ inline void load_next_if(bool condition, unsigned& place, unsigned (&words)[4]) {
  asm volatile(
      "{ .reg .pred p; setp.ne.u32 p, %5, 0; @p add.u32 %0, %0, 16; @p ld.shared.v4.b32 {%1, %2, %3, %4}, [%0]; }"
      : "+r"(place), "+r"(words[0]), "+r"(words[1]), "+r"(words[2]), "+r"(words[3])
      : "r"(unsigned{condition}));
}

// Places are the 32-bit addresses that the hardware uses: with indices or plain pointers, every step of a merge would
// scale or convert them anew. The reader may pass the run's end; its item is then unspecified.
template <class T>
class run_reader {
 public:
  __device__ run_reader(const T* first, int count, int start)
      : place_(address_of(first + start)), end_(address_of(first + count)), item_(first[start]) {}

  __device__ bool has_item() const { return place_ < end_; }
  __device__ const T& item() const { return item_; }
  __device__ int distance_from(const T* first) const { return (place_ - address_of(first)) / unsigned{sizeof(T)}; }

  __device__ void advance_if(bool condition) {
    if constexpr (is_one_access<T>) {
      unsigned words[sizeof(T) / sizeof(unsigned)];
      memcpy(words, &item_, sizeof(T));
      detail::load_next_if(condition, place_, words);
      memcpy(static_cast<void*>(&item_), words, sizeof(T));
    } else if (condition) {
      place_ += sizeof(T);
      item_ = *static_cast<const T*>(__cvta_shared_to_generic(place_));
    }
  }

 private:
  __device__ static unsigned address_of(const T* item) { return static_cast<unsigned>(__cvta_generic_to_shared(item)); }

  unsigned place_;
  unsigned end_;
  T item_;
};

// Whether the next item of a stable merge comes from the second run. Written with && and ||, this compiles to
// branches, on which a warp diverges at every step.
template <class T, class Compare>
__device__ __forceinline__ bool takes_second(const run_reader<T>& first, const run_reader<T>& second,
                                             Compare& compare) {
  const bool first_wins = (first.has_item() & second.has_item()) && !compare(second.item(), first.item());
  return second.has_item() & !first_wins;
}

}  // namespace corank::detail
