#include "profile/report/words.h"

#include <fmt/core.h>

#include <cmath>

#include "support/source_files.h"

namespace drywarp::profile {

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

std::string triple(const std::array<uint32_t, 3>& sides) {
  return fmt::format("({}, {}, {})", sides[0], sides[1], sides[2]);
}

std::string csv_row(const std::vector<std::string>& first, const std::vector<std::string>& rest) {
  std::string text;
  for (const std::vector<std::string>* cells : {&first, &rest}) {
    for (const std::string& cell : *cells) {
      text += '"';
      for (const char letter : cell) text.append(letter == '"' ? 2 : 1, letter);
      text += "\",";
    }
  }
  text.back() = '\n';
  return text;
}

std::string figure(double value) {
  if (value == std::floor(value)) return number(value);
  const double hundredths = std::round(value * 100);
  return fmt::format("{}.{:02.0f}", number(std::floor(hundredths / 100)), std::fmod(hundredths, 100));
}

std::string span_name(const Span& span) {
  return !span.kernel.empty() ? span.kernel : std::string(span_kind_names[size_t(span.activity)]);
}

std::string place_name(const SourceLine& source) {
  return source.file.empty() ? "(no line)" : fmt::format("{}:{}", printable(short_path(source.file)), source.line);
}

}  // namespace drywarp::profile
