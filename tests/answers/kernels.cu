#include "kernels.cuh"

#include <cstdio>

namespace questions {
namespace {

template <int value>
__global__ void put_value(int* target) {
  *target = value;
}

__global__ void __cluster_dims__(2) put_with_clusters(int* target) { *target = 1; }
__global__ void __launch_bounds__(64) put_with_bounds(int* target) { *target = 1; }

__device__ long long nanoseconds() {
  long long now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void wait_for_flag(volatile int* flags, int microseconds) {
  for (const long long end = nanoseconds() + microseconds * 1000LL; flags[0] == 0;) {
    if (nanoseconds() < end) continue;
    flags[1] = 1;
    return;
  }
}

__global__ void print_empty(int* /*unused*/) { std::printf("%s", ""); }

__global__ void allocate_if_null(int* target) {
  if (target == nullptr) std::printf("%p", malloc(4));
}

template <int words>
__global__ void use_frame(int* target) {
  volatile int frame[words];
  frame[threadIdx.x] = 1;
  *target = frame[threadIdx.x];
}

__device__ int variable[16];

template <class Function>
const void* address(Function* function) noexcept {
  return reinterpret_cast<const void*>(function);
}

}  // namespace

const void* const put = address(put_value<1>);
const void* const put_two = address(put_value<2>);
const void* const put_in_pairs = address(put_with_clusters);
const void* const put_bounded = address(put_with_bounds);
const void* const spin = address(wait_for_flag);
const void* const print_nothing = address(print_empty);
const void* const never_allocate = address(allocate_if_null);
const void* const large_frame = address(use_frame<1000>);
const void* const vast_frame = address(use_frame<100000>);
const void* const symbol = &variable;

}  // namespace questions
