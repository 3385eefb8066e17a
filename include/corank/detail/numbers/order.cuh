// The order of numbers as that of unsigned integers, and which calls ask for that order.
#pragma once

#include <cstring>
// All of <cuda/std/functional> would add a second to every compilation.
#include <cuda/std/__functional/operations.h>

#include <functional>

#include "../../functional.cuh"
#include "../basics.cuh"

struct __half;         // NOLINT(bugprone-reserved-identifier)
struct __nv_bfloat16;  // NOLINT(bugprone-reserved-identifier)

namespace corank::detail {

template <std::size_t Bytes>
using unsigned_of = std::conditional_t<
    Bytes == 1, std::uint8_t,
    std::conditional_t<Bytes == 2, std::uint16_t, std::conditional_t<Bytes == 4, std::uint32_t, std::uint64_t>>>;

// Maps a number's bits to a code that ascends in the wanted order. The two zeros get one code, and all NaNs the last.
// Signedness, direction and the format of floats are data, so that one kernel serves many types.
template <class Bits, bool Float>
struct number_order {
  using bits = Bits;
  using code = unsigned_of<max(sizeof(Bits), 4)>;
  static constexpr bool is_float = Float;
  static constexpr code last = Bits(~Bits{0});
  static constexpr code sign = last / 2 + 1;

  __host__ __device__ code operator()(Bits key) const {
    if constexpr (Float) {
      const code size = key & (sign - 1);
      return size > infinity ? last : ((key >= sign ? 0 - size : size) & last) ^ flipped;
    } else {
      return key ^ flipped;
    }
  }

  // A key that has this code.
  __host__ __device__ Bits key_of(code value) const {
    if constexpr (Float) {
      if (value == last) return Bits(last);
      const code size = value ^ flipped;
      return static_cast<Bits>(size >= sign ? (0 - size) | sign : size);
    } else {
      return static_cast<Bits>(value ^ flipped);
    }
  }

  code flipped;
  code infinity;
};

// `infinity` is the greatest magnitude that is not a NaN.
template <class Order>
constexpr Order make_order(bool is_signed, bool descending, std::uint64_t infinity = 0) {
  return {(is_signed ? Order::sign : 0) ^ (descending ? Order::last : 0), static_cast<typename Order::code>(infinity)};
}

template <class T>
inline constexpr std::uint64_t infinity_of = std::is_same_v<T, double>          ? 0x7ff0'0000'0000'0000
                                             : std::is_same_v<T, float>         ? 0x7f80'0000
                                             : std::is_same_v<T, __nv_bfloat16> ? 0x7f80
                                             : std::is_same_v<T, __half>        ? 0x7c00
                                                                                : 0;

template <class T>
inline constexpr bool is_number = (std::is_integral_v<T> && sizeof(T) <= 8) || infinity_of<T> != 0;

// Thrust's comparators are those of cuda::std.
template <class Compare, class T>
inline constexpr bool is_less =
    std::is_same_v<Compare, less> || std::is_same_v<Compare, std::less<T>> || std::is_same_v<Compare, std::less<>> ||
    std::is_same_v<Compare, ::cuda::std::less<T>> || std::is_same_v<Compare, ::cuda::std::less<>>;

template <class Compare, class T>
inline constexpr bool is_greater =
    std::is_same_v<Compare, greater> || std::is_same_v<Compare, std::greater<T>> ||
    std::is_same_v<Compare, std::greater<>> || std::is_same_v<Compare, ::cuda::std::greater<T>> ||
    std::is_same_v<Compare, ::cuda::std::greater<>>;

// Compares numbers, or their bits, by their codes.
template <class Order>
struct by_code {
  template <class T>
  __device__ bool operator()(const T& a, const T& b) const {
    return order(bits(a)) < order(bits(b));
  }

  template <class T>
  __device__ static typename Order::bits bits(T number) {
    typename Order::bits result;
    memcpy(&result, &number, sizeof result);
    return result;
  }

  Order order;
};

template <class Compare, class T>
inline constexpr bool orders_numbers = is_number<T> && (is_less<Compare, T> || is_greater<Compare, T>);

template <class Order>
inline constexpr bool orders_numbers<by_code<Order>, typename Order::bits> = true;

template <class T, class Compare>
constexpr auto order_of(const Compare&) {
  constexpr bool is_float = infinity_of<T> != 0;
  return make_order<number_order<unsigned_of<sizeof(T)>, is_float>>(is_float || std::is_signed_v<T>,
                                                                    is_greater<Compare, T>, infinity_of<T>);
}

template <class T, class Order>
constexpr Order order_of(const by_code<Order>& compare) {
  return compare.order;
}

template <class T, class Compare>
using order_t = decltype(detail::order_of<T>(std::declval<Compare>()));

// The comparator itself, or corank's equivalent of one of the standard library's, which nvcc cannot call on a device.
template <class T, class Compare>
auto on_device(Compare compare) {
  if constexpr (is_number<T> && is_less<Compare, T>) {
    return less{};
  } else if constexpr (is_number<T> && is_greater<Compare, T>) {
    return greater{};
  } else {
    return compare;
  }
}

// The pointer behind one of Thrust's contiguous iterators, whose namespace the argument supplies; else the iterator.
template <class It>
auto unwrap(It it, int) -> decltype(try_unwrap_contiguous_iterator(it)) {
  return try_unwrap_contiguous_iterator(it);
}

template <class It>
It unwrap(It it, long) {
  return it;
}

template <class It>
using unwrapped_t = decltype(detail::unwrap(std::declval<It>(), 0));

template <class It>
unwrapped_t<It> unwrapped(It it) {
  return detail::unwrap(it, 0);
}

// Whether a range is an array of numbers in their natural order or its reverse.
template <class It, class Compare>
inline constexpr bool is_number_array = std::is_pointer_v<unwrapped_t<It>> && orders_numbers<Compare, value_t<It>>;

template <class It>
constexpr bool is_index_array() {
  if constexpr (std::is_pointer_v<unwrapped_t<It>>) {
    return std::is_integral_v<value_t<It>> && (sizeof(value_t<It>) == 4 || sizeof(value_t<It>) == 8);
  } else {
    return false;
  }
}

template <class It>
auto bits_of(It it) {
  using bits = unsigned_of<sizeof(value_t<It>)>;
  return reinterpret_cast<bits*>(const_cast<value_t<It>*>(detail::unwrapped(it)));
}

}  // namespace corank::detail
