// The co-rank search: how many items of each of two sorted ranges the first `rank` items of their merge hold.
#pragma once

#include "detail/basics.cuh"
#include "functional.cuh"

namespace corank {

// A cut through two ranges: `a` items of the first and `b` of the second lie before it.
template <class Index>
struct split {
  Index a;
  Index b;

  __host__ __device__ friend constexpr bool operator==(split x, split y) { return x.a == y.a && x.b == y.b; }
  __host__ __device__ friend constexpr bool operator!=(split x, split y) { return !(x == y); }
};

// The cut after `rank` items of the stable merge, in which an item of `a` precedes an equivalent one of `b`.
// Needs 0 <= rank <= a_count + b_count. The cut lies inside both ranges and sums to `rank` even if they are unsorted.
#pragma nv_exec_check_disable
template <class Rank, class A, class ACount, class B, class BCount, class Compare = less>
__host__ __device__ split<std::common_type_t<Rank, ACount, BCount>> co_rank(Rank rank, A a, ACount a_count, B b,
                                                                            BCount b_count, Compare compare = {}) {
  using index = std::common_type_t<Rank, ACount, BCount>;
  const auto diagonal = static_cast<index>(rank);
  index low = diagonal - detail::min<index>(diagonal, b_count);
  index high = detail::min<index>(diagonal, a_count);
  while (low < high) {
    const index middle = low + ((high - low) >> 1);
    if (compare(detail::read(b, diagonal - 1 - middle), detail::read(a, middle))) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return {low, static_cast<index>(diagonal - low)};
}

}  // namespace corank
