// The number sort on a card that serves a warp's atomics from the last lane to the first, as PTX allows.

#include <cuda_runtime.h>

template <class T, class Amount>
__device__ T add_in_reverse(T* counter, Amount amount) {
  const unsigned lanes = __activemask();
  T old = 0;
#pragma unroll 1
  for (int lane = 31; lane >= 0; --lane) {
    if (static_cast<int>(threadIdx.x % 32) == lane) old = atomicAdd(counter, static_cast<T>(amount));
    __syncwarp(lanes);
  }
  return old;
}

#define atomicAdd add_in_reverse
#include <corank/sort.cuh>
#undef atomicAdd

#include "numbers.cuh"

template <class T>
void check_stable(int count, spread kind) {
  check::trying("key size, count", sizeof(T), count);
  const auto keys = random_numbers<T>(count, kind);
  const device_array<T> sorted(keys);
  const device_array<int> sources(sequence<int>(count));
  corank::stable_sort_by_key(now, sorted.begin(), sorted.end(), sources.begin());
  check::equal(sources.read(), order_by(keys, corank::less{}));
}

TEST(the_sorts_notice_and_stay_stable) {
  for (const int count : {100, 1'001, 9'000}) {
    for (const spread kind : {spread::even, spread::narrow, spread::few}) check_stable<int64_t>(count, kind);
    check_stable<int16_t>(count, spread::narrow);
  }
}

int main(int argc, char** argv) { return check::run(argc, argv); }
