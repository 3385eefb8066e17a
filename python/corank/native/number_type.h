// The types of array items, as DLPack describes them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace corank::python {

enum class Kind : std::uint8_t { Signed = 0, Unsigned = 1, Float = 2, BrainFloat = 4, Bool = 6 };

struct NumberType {
  constexpr bool is_float() const { return kind == Kind::Float || kind == Kind::BrainFloat; }
  constexpr bool operator==(const NumberType& other) const { return kind == other.kind && bytes == other.bytes; }
  constexpr bool operator!=(const NumberType& other) const { return !(*this == other); }

  Kind kind;
  int bytes;
};

inline constexpr NumberType bool_type{Kind::Bool, 1};
inline constexpr NumberType index_type{Kind::Signed, 8};
inline constexpr NumberType double_type{Kind::Float, 8};

// NumPy's name for a DLPack type, whether or not corank takes it.
std::string name_of(int code, int bits);
std::string name_of(NumberType type);

// Only for the types that corank takes.
std::optional<NumberType> type_named(std::string_view name);

// As numpy.result_type.
NumberType common_type(NumberType a, NumberType b);

}  // namespace corank::python
