// One thread's place in a sorted run in shared memory, with the item there in a register.
#pragma once

#include "basics.cuh"

namespace corank::detail {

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
    // In C++ this becomes an addition and a selection; in PTX it stays one predicated instruction.
    asm("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p add.u32 %0, %0, %2; }"
        : "+r"(place_)
        : "r"(unsigned{condition}), "n"(sizeof(T)));
    if (condition) item_ = *static_cast<const T*>(__cvta_shared_to_generic(place_));
  }

 private:
  __device__ static unsigned address_of(const T* item) { return static_cast<unsigned>(__cvta_generic_to_shared(item)); }

  unsigned place_;
  unsigned end_;
  T item_;
};

}  // namespace corank::detail
