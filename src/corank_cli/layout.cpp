#include "layout.h"

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <utility>

#include "failure.h"

namespace corank::cli {
namespace {

// Accepts "u32", "uint32", "f64be", "bytes10" and NumPy's codes with a byte order.
std::optional<Field> raw_field(std::string_view type) {
  if (type.find_first_of("<>|=") == 0) return numpy_field(type);
  const char order = type.ends_with("be") ? '>' : '<';
  if (type.ends_with("be") || type.ends_with("le")) type.remove_suffix(2);
  const std::size_t digits = std::min(type.find_first_of("0123456789"), type.size());
  const std::string_view word = type.substr(0, digits);
  const std::optional<std::size_t> size = parse_number(type.substr(digits));
  if (!size) return std::nullopt;
  if (word == "bytes") return numpy_field("|S" + std::to_string(*size));
  for (const std::string_view name : {"uint", "int", "float"}) {
    if ((word == name || word == name.substr(0, 1)) && *size % 8 == 0 && *size <= 64) {
      return numpy_field(std::string{order, name[0]} + std::to_string(*size / 8));
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::size_t> parse_number(std::string_view text) {
  std::size_t value = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (status != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<Field> numpy_field(std::string_view code) {
  const bool big_endian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  if (code.empty()) return std::nullopt;
  const bool is_time = code[0] == 'M' || code[0] == 'm';
  const std::size_t size = parse_number(code.substr(1, is_time ? code.find('[') - 1 : code.npos)).value_or(0);
  if (size == 0 || size > most_record_bytes) return std::nullopt;
  const auto field = [&](Kind kind, std::size_t width, std::size_t count) {
    return Field{{}, std::string(code), kind, width, count, big_endian && width > 1};
  };
  const auto scalars = [&](Kind kind, std::size_t count, std::initializer_list<std::size_t> widths) {
    const bool known = size % count == 0 && std::ranges::count(widths, size / count) > 0;
    return known ? std::optional(field(kind, size / count, count)) : std::nullopt;
  };
  switch (code[0]) {
    case 'b': return scalars(Kind::Unsigned, 1, {1});
    case 'u': return scalars(Kind::Unsigned, 1, {1, 2, 4, 8});
    case 'i': return scalars(Kind::Signed, 1, {1, 2, 4, 8});
    case 'f': return scalars(size > 8 ? Kind::Unordered : Kind::Float, 1, {2, 4, 8, 12, 16});
    case 'c': return scalars(Kind::Unordered, 2, {4, 8, 12, 16});
    case 'M':
    case 'm': return scalars(Kind::Time, 1, {8});
    case 'S':
    case 'V': return field(Kind::Bytes, 1, size);
    case 'U': return field(Kind::Unsigned, 4, size);
    default: return std::nullopt;
  }
}

std::string numpy_code(const Field& field) {
  return (field.width == 1 ? '|' : field.big_endian ? '>' : '<') + field.type;
}

std::optional<std::size_t> string_key_bytes(std::string_view key) {
  const std::optional<Field> field = raw_field(key.substr(0, key.find('@')));
  return field && field->kind == Kind::Bytes ? std::optional(field->bytes()) : std::nullopt;
}

Layout raw_layout(const std::vector<std::string>& keys, std::optional<std::size_t> record_bytes) {
  Layout layout;
  for (const std::string_view key : keys) {
    const std::size_t at = key.find('@');
    std::optional<Field> field = raw_field(key.substr(0, at));
    const std::optional<std::size_t> offset = at == key.npos ? 0 : parse_number(key.substr(at + 1));
    if (!field || !offset) {
      throw UsageError(in_quotes(key) + " is not the type of a key",
                       "try u8 to u64, i8 to i64, f16 to f64 or bytesN; add be for big-endian, and @OFFSET for a place "
                       "in a record");
    }
    if (!record_bytes && (keys.size() > 1 || *offset > 0)) throw UsageError("this key needs --record-size");
    layout.record_bytes = record_bytes.value_or(field->bytes());
    if (*offset > layout.record_bytes || field->bytes() > layout.record_bytes - *offset) {
      throw UsageError("the key " + in_quotes(key) + " does not fit in a record of " +
                       std::to_string(layout.record_bytes) + " bytes");
    }
    field->name = key;
    field->offset = *offset;
    layout.fields.push_back(std::move(*field));
  }
  return layout;
}

std::vector<Field> named_fields(const Layout& layout, const std::vector<std::string>& names) {
  if (names.empty()) return layout.fields;
  std::vector<Field> chosen;
  const auto is_name = [&](const std::string& text) {
    return std::ranges::count(layout.fields, text, &Field::name) > 0;
  };
  for (auto next = names.begin(); next != names.end();) {
    // The list was cut at every comma, but a name may hold some.
    std::string name = *next++;
    std::string longer = name;
    for (auto more = next; more != names.end();) {
      longer += ',' + *more++;
      if (!is_name(longer)) continue;
      name = longer;
      next = more;
    }
    const std::size_t before = chosen.size();
    for (const Field& field : layout.fields) {
      if (field.name == name || field.name.starts_with(name + '.')) chosen.push_back(field);
    }
    if (chosen.size() > before) continue;
    const std::string& first = layout.fields.front().name;
    throw UsageError("the array has no field or column " + in_quotes(name),
                     first.empty() ? "its items are their own keys, so leave out --type and --key"
                                   : "it has " + in_quotes(first) + " to " + in_quotes(layout.fields.back().name));
  }
  return chosen;
}

Key key_of(const std::vector<Field>& fields, bool descending) {
  Key key{};
  for (const Field& field : fields) {
    if (field.kind == Kind::Unordered) {
      throw Failure("keys of type " + in_quotes(field.type) + " are not supported",
                    "complex numbers and long doubles can only be carried along; choose other fields with --key");
    }
    // Strings compare as big-endian numbers do.
    const bool is_string = field.kind == Kind::Bytes;
    const std::size_t step = is_string ? 8 : field.width;
    for (std::size_t done = 0; done < field.bytes(); done += step) {
      if (key.word_count == Key::most_words) {
        throw Failure(
            "the key is longer than " + std::to_string(Key::most_words) + " numbers, characters or runs of 8 bytes",
            "choose fewer fields with --key");
      }
      key.words[key.word_count++] = {static_cast<std::uint32_t>(field.offset + done),
                                     static_cast<std::uint8_t>(std::min(step, field.bytes() - done)), field.kind,
                                     is_string || field.big_endian, descending};
    }
  }
  return key;
}

bool are_alike(const Layout& a, const Layout& b) {
  // Wider strings move all that follows them.
  std::size_t a_strings = 0;
  std::size_t b_strings = 0;
  const auto match = [&](const Field& x, const Field& y) {
    if (x.name != y.name || x.items != y.items || x.offset - a_strings != y.offset - b_strings) return false;
    if (!x.is_string()) return x.type == y.type;
    a_strings += x.bytes();
    b_strings += y.bytes();
    return x.type[0] == y.type[0];
  };
  return std::ranges::equal(a.fields, b.fields, match) && a.record_bytes - a_strings == b.record_bytes - b_strings;
}

void convert_record(const std::byte* record, const Layout& from, std::byte* converted, const Layout& to) {
  std::size_t read = 0;
  std::size_t written = 0;
  for (std::size_t i = 0; i < from.fields.size(); ++i) {
    const Field& old = from.fields[i];
    const Field& field = to.fields[i];
    std::copy(record + read, record + old.offset, converted + written);
    for (std::size_t item = 0; item < field.items; ++item) {
      const std::size_t item_bytes = old.bytes() / old.items;
      std::copy_n(record + old.offset + item * item_bytes, item_bytes,
                  converted + field.offset + item * (field.bytes() / field.items));
    }
    read = old.offset + old.bytes();
    written = field.offset + field.bytes();
    if (old.big_endian == field.big_endian) continue;
    for (std::size_t at = field.offset; at < written; at += field.width) {
      std::reverse(converted + at, converted + at + field.width);
    }
  }
  std::copy(record + read, record + from.record_bytes, converted + written);
}

}  // namespace corank::cli
