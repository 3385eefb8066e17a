#include "support/words.h"

#include "support/error.h"
#include "support/report_file.h"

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

}  // namespace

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
