// The C++ types that stand for PTX's, and the choice of a definition by type.
#pragma once

#include <concepts>
#include <limits>

#include "isa/families.h"
#include "isa/lanewise.h"

namespace drywarp::isa {

template <class T>
inline constexpr unsigned bits_of = 8 * sizeof(T);

template <class T>
using Unsigned = std::make_unsigned_t<T>;

// The integer of twice the width and the same signedness.
template <class T>
using Wide = std::conditional_t<
    std::is_signed_v<T>,
    std::conditional_t<sizeof(T) == 2, int32_t, std::conditional_t<sizeof(T) == 4, int64_t, __int128_t>>,
    std::conditional_t<sizeof(T) == 2, uint32_t, std::conditional_t<sizeof(T) == 4, uint64_t, __uint128_t>>>;

using Integers = List<uint16_t, int16_t, uint32_t, int32_t, uint64_t, int64_t>;
using LongIntegers = List<uint32_t, int32_t, uint64_t, int64_t>;
using WordIntegers = List<uint32_t, int32_t>;
using SignedIntegers = List<int16_t, int32_t, int64_t>;
using Floats = List<float, double>;

// Untyped bits count as unsigned.
template <class T>
bool stands_for(ptx::Type type) {
  if constexpr (std::is_floating_point_v<T>) {
    return type == (sizeof(T) == 4 ? ptx::Type::f32 : ptx::Type::f64);
  } else {
    return ptx::is_integer(type) && info(type).bits == bits_of<T> && ptx::is_signed(type) == std::is_signed_v<T>;
  }
}

// What `choose<T>()` gives for the T of the list that stands for `type`.
template <class T, class... Others, class Choose>
Choice by_type(List<T, Others...> /*types*/, ptx::Type type, Choose choose) {
  if (stands_for<T>(type)) return choose.template operator()<T>();
  if constexpr (sizeof...(Others) > 0) return by_type(List<Others...>{}, type, choose);
  return std::nullopt;
}

// For operations whose low bits depend on neither signedness nor higher bits: T is uint32_t or uint64_t.
template <class Choose>
Choice by_storage(ptx::Type type, Choose choose) {
  switch (ptx::storage_of(type)) {
    case ptx::Storage::word: return choose.template operator()<uint32_t>();
    case ptx::Storage::double_word: return choose.template operator()<uint64_t>();
    default: return std::nullopt;
  }
}

template <class T, class Value>
constexpr T saturate(Value value) {
  return T(std::clamp<Value>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

// Element `index` of a word that packs several T.
template <class T>
constexpr T element(uint32_t packed, unsigned index) {
  return T(packed >> (index * bits_of<T>));
}

constexpr uint32_t pack_halves(uint16_t low, uint16_t high) { return low | uint32_t{high} << 16; }

}  // namespace drywarp::isa
