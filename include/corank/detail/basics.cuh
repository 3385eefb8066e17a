// Types and arithmetic that all of the library shares.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <type_traits>

namespace corank::detail {

using count_t = std::int64_t;

inline constexpr int warp_size = 32;
inline constexpr unsigned all_lanes = 0xffffffffu;

template <class It>
using value_t = std::remove_cv_t<typename std::iterator_traits<It>::value_type>;

template <class A, class B>
using common_value_t = std::common_type_t<value_t<A>, value_t<B>>;

// Keeps a parameter out of template argument deduction.
template <class T>
using exactly = typename std::enable_if<true, T>::type;

template <class T>
__host__ __device__ constexpr T min(T a, exactly<T> b) {
  return b < a ? b : a;
}

template <class T>
__host__ __device__ constexpr T max(T a, exactly<T> b) {
  return a < b ? b : a;
}

template <class T>
__host__ __device__ constexpr T clamp(T value, exactly<T> low, exactly<T> high) {
  return detail::min(detail::max(value, low), high);
}

template <class T>
__host__ __device__ constexpr T ceil_div(T a, exactly<T> b) {
  return (a + b - 1) / b;
}

template <class T>
__host__ __device__ constexpr T round_up(T a, exactly<T> multiple) {
  return detail::ceil_div(a, multiple) * multiple;
}

__host__ __device__ constexpr int floor_power_of_two(int value) {
  int power = 1;
  while (power <= value / 2) power *= 2;
  return power;
}

// The item itself, where `it[index]` may be a proxy that a comparator's template could not take.
#pragma nv_exec_check_disable
template <class It, class Index>
__host__ __device__ value_t<It> read(It it, Index index) {
  return it[index];
}

__device__ inline int thread_index() { return static_cast<int>(threadIdx.x); }
__device__ inline int lane_index() { return static_cast<int>(threadIdx.x % warp_size); }
__device__ inline int warp_index() { return static_cast<int>(threadIdx.x / warp_size); }
__device__ inline count_t grid_thread_index() { return count_t{blockIdx.x} * blockDim.x + threadIdx.x; }

}  // namespace corank::detail
