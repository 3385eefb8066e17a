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
  bool operator==(const Field&) const = default;

  std::string name;  // With dots between the levels of a nested record.
  std::string type;  // NumPy's code, without the byte order.
  Kind kind;
  std::size_t width;
  std::size_t count;
  bool big_endian;
  std::size_t offset = 0;
};

struct Layout {
  std::vector<Field> fields;
  std::size_t record_bytes = 0;
};

// Only for text that is all digits.
std::optional<std::size_t> parse_number(std::string_view text);

// From a code such as "<u4", "|S10" or ">M8[ns]".
std::optional<Field> numpy_field(std::string_view code);
std::string numpy_code(const Field& field);

// A raw record, of which only the key's fields are known. Each is given as TYPE or TYPE@OFFSET.
Layout raw_layout(const std::vector<std::string>& keys, std::optional<std::size_t> record_bytes);

// The fields of these names, in that order; with no names, all.
std::vector<Field> named_fields(const Layout& layout, const std::vector<std::string>& names);

Key key_of(const std::vector<Field>& fields, bool descending);

bool same_but_for_byte_order(Layout a, Layout b);

// Gives a record of layout `from` the byte order of `to`.
void change_byte_order(std::byte* record, const Layout& from, const Layout& to);

}  // namespace corank::cli
