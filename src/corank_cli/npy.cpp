#include "npy.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string_view>
#include <vector>

#include "failure.h"
#include "files.h"

namespace corank::cli {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";
constexpr std::string_view padding_type = "padding";
constexpr std::size_t most_fields = 1 << 16;

void require_intact(bool holds) {
  if (!holds) throw Failure("its .npy header is damaged");
}

void require_modest(bool holds) {
  if (!holds) throw Failure("its records are larger than 1 GiB, or have more than 65536 fields or columns");
}

// A Python literal: a word, a string, or a sequence. The items of a dictionary are its keys and values in turn.
struct Literal {
  bool is(std::string_view openings) const { return source.find_first_of(openings) == 0; }

  std::string_view string() const {
    require_intact(is("'\""));
    return source.substr(1, source.size() - 2);
  }

  std::size_t number() const {
    // Python 2 marked long integers.
    const std::optional<std::size_t> value = parse_number(source.substr(0, source.size() - source.ends_with('L')));
    require_intact(value.has_value());
    return *value;
  }

  const Literal& operator[](std::string_view key) const {
    std::size_t at = 0;
    while (at + 1 < items.size() && items[at].string() != key) at += 2;
    require_intact(is("{") && at + 1 < items.size());
    return items[at + 1];
  }

  std::string_view source;
  std::vector<Literal> items;
};

void skip_spaces(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

bool take(std::string_view& text, char letter) {
  skip_spaces(text);
  if (!text.starts_with(letter)) return false;
  text.remove_prefix(1);
  return true;
}

Literal parse_literal(std::string_view& text, int depth = 0) {
  constexpr int deepest = 64;
  skip_spaces(text);
  require_intact(!text.empty() && depth < deepest);
  Literal literal{text, {}};
  const char opening = text[0];
  if (const std::size_t bracket = std::string_view("([{").find(opening); bracket != text.npos) {
    text.remove_prefix(1);
    for (bool separated = true; !take(text, ")]}"[bracket]);) {
      require_intact(separated);
      literal.items.push_back(parse_literal(text, depth + 1));
      separated = take(text, opening == '{' && literal.items.size() % 2 == 1 ? ':' : ',');
    }
  } else if (literal.is("'\"")) {
    std::size_t end = 1;
    while (end < text.size() && text[end] != opening) end += text[end] == '\\' ? 2 : 1;
    require_intact(end < text.size());
    text.remove_prefix(end + 1);
  } else {
    const std::size_t end = text.find_first_of(" \t\r\n,:)]}");
    require_intact(end != 0 && end != text.npos);
    text.remove_prefix(end);
  }
  literal.source.remove_suffix(text.size());
  return literal;
}

// The value, in UTF-8, of a string as Python's repr() wrote it.
std::string unescaped(std::string_view text, bool is_utf8) {
  constexpr std::string_view letters = "tnr\\'\"";
  constexpr std::string_view meanings = "\t\n\r\\'\"";
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\\') {
      result += is_utf8 ? std::string{text[at]} : utf8_of(static_cast<unsigned char>(text[at]));
    } else if (const std::size_t known = letters.find(text[++at]); known != letters.npos) {
      result += meanings[known];
    } else {
      const std::size_t kind = std::string_view("xuU").find(text[at]);
      require_intact(kind != text.npos);
      const std::string_view digits = text.substr(at + 1, 2 << kind);
      std::uint32_t character = 0;
      require_intact(std::from_chars(digits.data(), digits.data() + digits.size(), character, 16).ptr ==
                     digits.data() + (2 << kind));
      result += utf8_of(character);
      at += digits.size();
    }
  }
  return result;
}

// A record's fields, and for each the text of its type within the description.
struct Fields {
  Layout layout;
  std::vector<std::string_view> codes;
};

// Adds `count` items of the dtype to the end of the record.
void append_fields(Fields& found, const Literal& dtype, const std::string& name, std::size_t count) {
  Layout& layout = found.layout;
  if (!dtype.is("[")) {
    std::optional<Field> field = numpy_field(dtype.string());
    if (!field) throw Failure("its type " + in_quotes(dtype.string()) + " is not supported");
    require_modest(count <= (most_record_bytes - layout.record_bytes) / field->bytes() &&
                   layout.fields.size() < most_fields);
    field->name = name;
    field->count *= count;
    field->items = count;
    found.codes.push_back(dtype.string());
    field->offset = layout.record_bytes;
    layout.record_bytes += field->bytes();
    layout.fields.push_back(std::move(*field));
    return;
  }
  for (std::size_t copy = 0; copy < count; ++copy) {
    const std::size_t start = layout.record_bytes;
    for (const Literal& member : dtype.items) {
      require_intact(member.items.size() == 2 || member.items.size() == 3);
      const Literal& title = member.items[0];
      const std::string own((title.items.empty() ? title : title.items.back()).string());
      std::size_t elements = 1;
      if (member.items.size() == 3) {
        require_intact(member.items[2].is("("));
        for (const Literal& side : member.items[2].items) {
          require_modest(side.number() <= most_record_bytes && (elements *= side.number()) <= most_record_bytes);
        }
      }
      const std::size_t known = layout.fields.size();
      append_fields(found, member.items[1], name.empty() ? own : (name + '.').append(own), elements);
      for (std::size_t i = known; own.empty() && i < layout.fields.size(); ++i) layout.fields[i].type = padding_type;
    }
    require_intact(layout.record_bytes > start);
    require_modest(count <= most_fields);
  }
}

// Padding included.
Fields fields_of(const NpyType& type) {
  std::string_view text = type.description;
  const Literal dtype = parse_literal(text);
  Fields found;
  require_modest(type.columns <= most_fields);
  for (std::size_t column = 0; column < type.columns.value_or(1); ++column) {
    append_fields(found, dtype, type.columns ? std::to_string(column) : "", 1);
  }
  return found;
}

}  // namespace

Layout layout_of(const NpyType& type) {
  Layout layout = fields_of(type).layout;
  std::erase_if(layout.fields, [](const Field& field) { return field.type == padding_type; });
  if (layout.fields.empty() || layout.record_bytes == 0) throw Failure("its records hold nothing");
  for (Field& field : layout.fields) field.name = unescaped(field.name, type.is_utf8);
  return layout;
}

NpyType widened(NpyType type, const Layout& other) {
  const Fields own = fields_of(type);
  std::string description;
  std::size_t copied = 0;
  auto like = other.fields.begin();
  for (std::size_t i = 0; i < own.codes.size(); ++i) {
    Field field = own.layout.fields[i];
    if (field.type == padding_type) continue;
    const auto at = static_cast<std::size_t>(&own.codes[i].front() - type.description.data());
    // The columns of a matrix share one code.
    if (like->bytes() > field.bytes() && at > copied) {
      field.type = like->type;
      description.append(type.description, copied, at - copied) += numpy_code(field);
      copied = at + own.codes[i].size();
    }
    ++like;
  }
  type.description = description + type.description.substr(copied);
  return type;
}

bool is_npy(std::span<const std::byte> file) { return as_text(file).starts_with(npy_magic); }

NpyHeader read_npy_header(std::span<const std::byte> file) {
  const auto require_bytes = [&](std::size_t bytes) {
    if (file.size() < bytes) throw Failure("it is truncated within its .npy header");
  };
  const std::size_t length_at = npy_magic.size() + 2;
  require_bytes(length_at);
  const int version = std::to_integer<int>(file[npy_magic.size()]);
  if (version < 1 || version > 3) throw Failure(".npy version " + std::to_string(version) + " is not supported");
  const KeyWord length{length_at, static_cast<std::uint8_t>(version == 1 ? 2 : 4), Kind::Unsigned, false, false};
  const std::size_t text_at = length_at + length.bytes;
  require_bytes(text_at);
  NpyHeader header{.type{.is_utf8 = version == 3}, .bytes = text_at + length.of(file.data())};
  require_bytes(header.bytes);

  std::string_view text = as_text(file.first(header.bytes).subspan(text_at));
  const Literal entries = parse_literal(text);
  const std::vector<Literal>& shape = entries["shape"].items;
  const std::string_view by_columns = entries["fortran_order"].source;
  require_intact(entries["shape"].is("(") && (by_columns == "True" || by_columns == "False"));
  if (shape.empty() || shape.size() > 2) {
    throw Failure("it has " + std::to_string(shape.size()) + " dimensions, and only 1 or 2 are supported");
  }
  header.records = shape[0].number();
  header.type.description = entries["descr"].source;
  require_intact(entries["descr"].is("['\""));
  if (shape.size() == 2) header.type.columns = shape[1].number();
  header.by_columns = shape.size() == 2 && by_columns == "True";
  header.layout = layout_of(header.type);
  return header;
}

std::string npy_header(const NpyType& type, std::size_t records) {
  constexpr std::size_t alignment = 64;
  std::string text = "{'descr': " + type.description + ", 'fortran_order': False, 'shape': (" +
                     std::to_string(records) + (type.columns ? ", " + std::to_string(*type.columns) : ",") + "), }";
  const char version = type.is_utf8 ? 3 : text.size() + alignment > 0xffff ? 2 : 1;
  const std::size_t length_bytes = version == 1 ? 2 : 4;
  std::string header = std::string(npy_magic) + version + '\0';
  text.append(alignment - 1 - (header.size() + length_bytes + text.size()) % alignment, ' ') += '\n';
  for (std::size_t i = 0; i < length_bytes; ++i) header += static_cast<char>(text.size() >> 8 * i);
  return header + text;
}

}  // namespace corank::cli
