#include "profile/report/words.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/report_file.h"
#include "support/source_files.h"

namespace drywarp::profile {

std::string number(double value, int decimals) {
  std::string text = fmt::format("{:.{}f}", value, decimals);
  if (decimals > 0) text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  for (size_t at = std::min(text.find('.'), text.size()); at > size_t{3} + text.starts_with('-');)
    text.insert(at -= 3, ",");
  return text;
}

std::string counted(double value, std::string_view noun) {
  const std::string digits = number(value, 1);
  const bool hisses = noun.ends_with("ch") || noun.ends_with('s');
  return fmt::format("{} {}{}", digits, noun, digits == "1" ? "" : hisses ? "es" : "s");
}

std::string duration(double nanoseconds) {
  double value = nanoseconds / 1000;
  for (const char* unit : {"us", "ms"}) {
    if (value < 999.5) return fmt::format("{:.{}f} {}", value, value < 99.95 ? 1 : 0, unit);
    value /= 1000;
  }
  return number(value, 1) + " s";
}

std::string extent(const std::array<uint32_t, 3>& sides) {
  if (sides[2] > 1) return fmt::format("{}x{}x{}", sides[0], sides[1], sides[2]);
  return sides[1] > 1 ? fmt::format("{}x{}", sides[0], sides[1]) : std::to_string(sides[0]);
}

std::string place_name(const SourceLine& source) {
  return source.file.empty() ? "(no line)" : fmt::format("{}:{}", printable(short_path(source.file)), source.line);
}

std::string shortened(const std::string& text, size_t most) {
  return printable(text.size() <= most ? text : text.substr(0, most - 3) + "...");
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

}  // namespace drywarp::profile
