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

// Whether every `From` is a `To` of the same kind and value, and so compares and converts as it did.
template <class From, class To>
constexpr bool widens_exactly() {
  if constexpr (std::is_integral_v<From> && std::is_integral_v<To>) {
    return std::is_signed_v<To> ? sizeof(From) < sizeof(To) || std::is_signed_v<From> : !std::is_signed_v<From>;
  } else {
    return std::is_same_v<From, To> || (std::is_floating_point_v<From> && std::is_floating_point_v<To>);
  }
}

// Two ranges that are merged share one array in shared memory, so their items get one type.
template <class A, class B>
struct common_item {
  using type = std::common_type_t<A, B>;
  static_assert(widens_exactly<A, type>() && widens_exactly<B, type>(),
                "corank: the two ranges differ in type, and converting one to the other could change its items; "
                "convert one yourself, with a transform iterator for example");
};

template <class A, class B>
using common_value_t = typename common_item<value_t<A>, value_t<B>>::type;

// A read-only range whose items are computed: function(0), function(1), ...
template <class Function>
struct computed_range {
  using value_type = typename Function::result_type;
  using reference = value_type;
  using pointer = void;
  using difference_type = count_t;
  using iterator_category = std::random_access_iterator_tag;

  __device__ value_type operator[](count_t offset) const { return function(first + offset); }
  __host__ __device__ computed_range operator+(count_t offset) const { return {function, first + offset}; }

  Function function;
  count_t first = 0;
};

// How far to unroll loops that copy items or their words. Unrolled, those of wide items take minutes to compile.
template <class T>
inline constexpr int unrolling = sizeof(T) <= 64 ? 32 : 1;

// Whether one instruction moves an item, as whole words.
template <class T>
inline constexpr bool is_one_access =
    std::is_trivially_copyable_v<T> && alignof(T) == sizeof(T) && sizeof(T) >= 4 && sizeof(T) <= 16;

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

__host__ __device__ constexpr int ceil_log2(count_t value) {
  int bits = 0;
  while ((count_t{1} << bits) < value) ++bits;
  return bits;
}

// The item itself, where `it[index]` may be a proxy that a comparator's template could not take.
#pragma nv_exec_check_disable
template <class It, class Index>
__host__ __device__ value_t<It> read(It it, Index index) {
  return it[index];
}

// The first index in [low, high) at which `holds` fails, or `high`; it must hold up to some index and no further.
#pragma nv_exec_check_disable
template <class Index, class Predicate>
__host__ __device__ Index partition_point(Index low, exactly<Index> high, Predicate holds) {
  while (low < high) {
    const Index middle = low + ((high - low) >> 1);
    if (holds(middle)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// As partition_point, in time that grows with the answer's distance from `low` rather than with the range.
template <class Index, class Predicate>
__device__ Index gallop(Index low, exactly<Index> high, Predicate holds) {
  for (Index step = 1; step <= high - low; step *= 2) {
    if (!holds(low + step - 1)) return detail::partition_point(low, low + step - 1, holds);
    low += step;
  }
  return detail::partition_point(low, high, holds);
}

// The same value, which the compiler now holds in a register. It would rather compute an address anew for each of many
// conditional accesses, or test a bit with three instructions.
template <class T>
__device__ T pinned(T value) {
  if constexpr (sizeof(T) == 8) {  // NOLINT(bugprone-branch-clone): the constraints differ
    asm volatile("" : "+l"(value));
  } else {
    asm volatile("" : "+r"(value));
  }
  return value;
}

__device__ inline int thread_index() { return static_cast<int>(threadIdx.x); }
__device__ inline int lane_index() { return static_cast<int>(threadIdx.x % warp_size); }
__device__ inline int warp_index() { return static_cast<int>(threadIdx.x / warp_size); }
__device__ inline count_t grid_thread_index() { return count_t{blockIdx.x} * blockDim.x + threadIdx.x; }

}  // namespace corank::detail
