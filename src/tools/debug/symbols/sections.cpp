#include "debug_symbols/sections.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "support/words.h"

namespace drywarp::debug {
namespace {

// Of each value of a directive such as .b32, or 0.
size_t width_of(std::string_view code) {
  unsigned bits = 0;
  if (code.starts_with(".b")) std::from_chars(code.begin() + 2, code.end(), bits);
  return std::min(bits / 8, 8U);
}

}  // namespace

std::string_view code_of(std::string_view line) { return trimmed(line.substr(0, line.find("//"))); }

// Labels may be used before they are defined, so the text is read twice.
Sections::Sections(std::string_view ptx) {
  for (const bool writes : {false, true}) {
    std::string* section = nullptr;
    bytes.clear();
    for_each_line(ptx, 1, [&](uint32_t number, std::string_view line) {
      const std::string_view code = code_of(line);
      if (code.starts_with(".section")) {
        const std::string_view name = code.substr(std::min(code.find('.', 1), code.size() - 1) + 1);
        section = &bytes[std::string(name.substr(0, name.find_first_of(" \t{")))];
      }
      if (code.ends_with('}')) section = nullptr;
      if (code.ends_with(':') && !writes)
        addresses_[trimmed(code.substr(0, code.size() - 1))] = section != nullptr ? section->size() : number;
      const size_t width = section != nullptr ? width_of(code) : 0;
      if (width == 0) return;
      for (size_t start = code.find_first_of(" \t"), end = 0; start < code.size(); start = end + 1) {
        end = std::min(code.find(',', start), code.size());
        const uint64_t value = writes ? value_of(trimmed(code.substr(start, end - start))) : 0;
        section->append(reinterpret_cast<const char*>(&value), width);
      }
    });
  }
}

uint64_t Sections::value_of(std::string_view expression) {
  if (expression.empty() || (expression.starts_with(".debug") && expression.find('+') == std::string::npos)) return 0;
  if (const size_t sign = expression.find_last_of("+-"); sign != std::string::npos) {
    const uint64_t left = value_of(trimmed(expression.substr(0, sign)));
    const uint64_t right = value_of(trimmed(expression.substr(sign + 1)));
    return expression[sign] == '+' ? left + right : left - right;
  }
  if (std::isdigit(uint8_t(expression[0])) != 0) {
    const bool is_hexadecimal = expression.starts_with("0x");
    uint64_t value = 0;
    std::from_chars(expression.begin() + (is_hexadecimal ? 2 : 0), expression.end(), value, is_hexadecimal ? 16 : 10);
    return value;
  }
  const auto [entry, is_new] = addresses_.try_emplace(expression, first_symbol + symbols.size());
  if (is_new) symbols.emplace_back(expression);
  return entry->second;
}

std::string Sections::string_at(std::string_view label) const {
  const size_t plus = std::min(label.find('+'), label.size());
  const auto address = addresses_.find(trimmed(label.substr(0, plus)));
  const auto strings = bytes.find("debug_str");
  if (address == addresses_.end() || strings == bytes.end()) return {};
  uint64_t offset = 0;
  if (plus < label.size()) std::from_chars(label.begin() + plus + 1, label.end(), offset);
  offset += address->second;
  return offset < strings->second.size() ? strings->second.c_str() + offset : "";
}

}  // namespace drywarp::debug
