// The one format in which values pass between the command and the program's processes, in mailboxes and in variables.
//
// A number is followed by a space. A text or a list starts with its length, and a variant with its index. A structure
// is its members, which a function `members` in its namespace ties together:
//
//   auto members(wire::Is<Line> auto& x) { return std::tie(x.file, x.line); }
#pragma once

#include "support/error.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <string>
#include <tuple>
#include <variant>

namespace drywarp::wire {

template <class T, class Wanted>
concept Is = std::same_as<std::remove_const_t<T>, Wanted>;

template <class T>
concept Resizable = requires(T list) { list.resize(0); };

template <class T>
concept Variant = requires { std::variant_size<T>::value; };

template <class T>
concept Bits = requires(T bits) { bits.to_ullong(); };

template <class T>
void write(const T& value, std::string& text) {
  if constexpr (std::is_enum_v<T> || std::is_same_v<T, bool>) {
    write(unsigned(value), text);
  } else if constexpr (Bits<T>) {
    write(value.to_ullong(), text);
  } else if constexpr (std::is_arithmetic_v<T>) {
    std::array<char, 32> digits;
    text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr) += ' ';
  } else if constexpr (std::is_same_v<T, std::string>) {
    write(value.size(), text);
    std::ranges::replace_copy(value, std::back_inserter(text), '\0', ' ');
  } else if constexpr (std::ranges::range<T>) {
    if constexpr (Resizable<T>) write(value.size(), text);
    for (const auto& item : value) write(item, text);
  } else if constexpr (Variant<T>) {
    write(value.index(), text);
    std::visit([&](const auto& alternative) { write(alternative, text); }, value);
  } else {
    std::apply([&](const auto&... member) { (write(member, text), ...); }, members(value));
  }
}

inline void require_intact(bool is_intact) {
  if (!is_intact) throw Error("a message between drywarp's processes is damaged, or comes from another version");
}

template <class T>
void read(T& value, std::string_view& text) {
  if constexpr (std::is_enum_v<T> || std::is_same_v<T, bool> || Bits<T>) {
    uint64_t number = 0;
    read(number, text);
    value = T(number);
  } else if constexpr (std::is_arithmetic_v<T>) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    require_intact(error == std::errc() && end != text.end());
    text = {end + 1, text.end()};
  } else if constexpr (std::ranges::range<T>) {
    if constexpr (Resizable<T>) {
      size_t size = 0;
      read(size, text);
      require_intact(size <= text.size());
      value.resize(size);
    }
    if constexpr (std::is_same_v<T, std::string>) {
      text.remove_prefix(text.copy(value.data(), value.size()));
    } else {
      for (auto& item : value) read(item, text);
    }
  } else if constexpr (Variant<T>) {
    size_t index = 0;
    read(index, text);
    [&]<size_t... each>(std::index_sequence<each...>) {
      require_intact(((index == each && (read(value.template emplace<each>(), text), true)) || ...));
    }(std::make_index_sequence<std::variant_size_v<T>>());
  } else {
    std::apply([&](auto&... member) { (read(member, text), ...); }, members(value));
  }
}

// The result has no zero byte.
template <class T>
std::string encode(const T& value) {
  std::string text;
  write(value, text);
  return text;
}

// Throws an Error unless the text is one whole T.
template <class T>
T decode(std::string_view text) {
  T value{};
  read(value, text);
  require_intact(text.empty());
  return value;
}

}  // namespace drywarp::wire
