#include "support/words.h"

#include "support/error.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace drywarp {
namespace {

std::string in_thousands(std::string text) {
  for (size_t at = std::min(text.find('.'), text.size()); at > size_t{3} + text.starts_with('-');)
    text.insert(at -= 3, ",");
  return text;
}

// The length of the character that `text` starts with, or 0 if it is malformed or a control character.
size_t printable_length(std::string_view text) {
  const auto byte = [&](size_t at) -> unsigned { return at < text.size() ? uint8_t(text[at]) : 0; };
  if (byte(0) < 0x80) return (byte(0) >= ' ' && byte(0) != 0x7f) || byte(0) == '\t' ? 1 : 0;
  const size_t length = byte(0) < 0xc2 ? 0 : byte(0) < 0xe0 ? 2 : byte(0) < 0xf0 ? 3 : byte(0) < 0xf5 ? 4 : 0;
  unsigned code = byte(0) & (0x7f >> length);
  for (size_t at = 1; at < length; ++at) {
    if ((byte(at) & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte(at) & 0x3f);
  }
  const unsigned least = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
  return code >= least && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? length : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    safe += length == 0 ? "\xEF\xBF\xBD" : text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return safe;
}

std::string printable_lines(std::string_view text) {
  std::string safe;
  for (const std::string_view line : split_lines(text)) safe.append(printable(line)) += '\n';
  return safe;
}

std::string csv_text(std::string_view text) {
  const std::string_view start = trimmed(text).substr(0, 1);
  return (start.find_first_of("=+-@") == 0 ? "'" : "") + printable(text);
}

std::string with_commas(uint64_t value) { return in_thousands(std::to_string(value)); }

std::string number(double value, int decimals) {
  std::string text = fmt::format("{:.{}f}", value, decimals);
  if (decimals > 0) text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return in_thousands(std::move(text));
}

std::string counted(double value, std::string_view noun) {
  const std::string digits = number(value, 1);
  const bool hisses = noun.ends_with("ch") || noun.ends_with('s');
  return fmt::format("{} {}{}", digits, noun, digits == "1" ? "" : hisses ? "es" : "s");
}

uint64_t parse_whole_number(std::string_view origin, std::string_view text, uint64_t least, uint64_t most) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || value < least || value > most)
    throw Error(fmt::format("{} must be a whole number from {} to {}, not '{}'", origin, least, most, text));
  return value;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\n"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\n") + 1);
}

std::string shortened(std::string_view text, size_t most) {
  if (text.size() <= most) return printable(text);
  size_t end = most - 3;
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;
  return printable(text.substr(0, end)) + "...";
}

std::vector<std::string_view> split_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    lines.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
  }
  return lines;
}

std::string table(const std::vector<std::vector<std::string>>& rows, std::string_view alignment) {
  std::vector<size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - row[column].size(), ' ');
      text += "  " + (alignment[column] == 'r' ? padding + row[column] : row[column] + padding);
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

}  // namespace drywarp
