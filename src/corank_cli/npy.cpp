#include "npy.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "failure.h"

namespace corank::cli {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";
constexpr std::string_view padding_type = "padding";
constexpr std::size_t most_fields = 1 << 16;

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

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

std::string latin1_as_utf8(std::string_view text) {
  std::string result;
  for (const unsigned char letter : text) {
    if (letter >= 0x80) result += static_cast<char>(0xc0 | letter >> 6);
    result += static_cast<char>(letter >= 0x80 ? letter & 0xbf : letter);
  }
  return result;
}

// Adds `count` items of the dtype to the end of the record.
void append_fields(Layout& layout, const Literal& dtype, const std::string& name, std::size_t count) {
  if (!dtype.is("[")) {
    std::optional<Field> field = numpy_field(dtype.string());
    if (!field) throw Failure("its type " + in_quotes(dtype.string()) + " is not supported");
    require_modest(count <= (most_record_bytes - layout.record_bytes) / field->bytes() &&
                   layout.fields.size() < most_fields);
    field->name = name;
    field->count *= count;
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
      append_fields(layout, member.items[1], name.empty() ? own : (name + '.').append(own), elements);
      for (std::size_t i = known; own.empty() && i < layout.fields.size(); ++i) layout.fields[i].type = padding_type;
    }
    require_intact(layout.record_bytes > start);
    require_modest(count <= most_fields);
  }
}

}  // namespace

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
  if (shape.size() == 1) {
    append_fields(header.layout, entries["descr"], "", 1);
  } else {
    if (by_columns == "True") {
      throw Failure("its rows are not contiguous (Fortran order)", "save numpy.ascontiguousarray(array) instead");
    }
    header.type.columns = shape[1].number();
    require_modest(*header.type.columns <= most_fields);
    for (std::size_t column = 0; column < *header.type.columns; ++column) {
      append_fields(header.layout, entries["descr"], std::to_string(column), 1);
    }
  }
  std::erase_if(header.layout.fields, [](const Field& field) { return field.type == padding_type; });
  if (header.layout.fields.empty() || header.layout.record_bytes == 0) throw Failure("its records hold nothing");
  if (!header.type.is_utf8) {
    for (Field& field : header.layout.fields) field.name = latin1_as_utf8(field.name);
  }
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
