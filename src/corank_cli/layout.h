// What a record holds, and which parts of it are the key.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "key.h"

namespace corank::cli {

inline constexpr std::size_t most_record_bytes = 1 << 30;

// `count` scalars in a row.
struct Field {
  std::size_t bytes() const { return width * count; }
  bool is_string() const { return type.starts_with('S') || type.starts_with('U'); }
  bool operator==(const Field&) const = default;

  std::string name;  // With dots between the levels of a nested record.
  std::string type;  // NumPy's code, without the byte order.
  Kind kind;
  std::size_t width;
  std::size_t count;
  bool big_endian;
  std::size_t offset = 0;
  std::size_t items = 1;  // Of the type; several in a subarray.
};

struct Layout {
  bool operator==(const Layout&) const = default;

  std::vector<Field> fields;
  std::size_t record_bytes = 0;
};

// Only for text that is all digits.
std::optional<std::size_t> parse_number(std::string_view text);

// From a code such as "<u4", "|S10" or ">M8[ns]".
std::optional<Field> numpy_field(std::string_view code);
std::string numpy_code(const Field& field);

// The size of a TYPE, if it is a string.
std::optional<std::size_t> string_key_bytes(std::string_view key);

// A raw record, of which only the key's fields are known. Each is given as TYPE or TYPE@OFFSET.
Layout raw_layout(const std::vector<std::string>& keys, std::optional<std::size_t> record_bytes);

// The fields of these names, in that order; with no names, all.
std::vector<Field> named_fields(const Layout& layout, const std::vector<std::string>& names);

Key key_of(const std::vector<Field>& fields, bool descending);

// Whether the two differ at most in byte order and in the widths of strings.
bool are_alike(const Layout& a, const Layout& b);

// Copies a record to a like layout whose strings are at least as wide. `converted` must hold zeros.
void convert_record(const std::byte* record, const Layout& from, std::byte* converted, const Layout& to);

}  // namespace corank::cli
