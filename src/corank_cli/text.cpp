#include "text.h"

#include <algorithm>
#include <bit>

namespace corank::cli {

std::size_t utf8_length(std::string_view text) {
  const auto leading_ones = [](unsigned char byte) { return static_cast<std::size_t>(std::countl_one(byte)); };
  const std::size_t length = leading_ones(text.front());
  if (length == 0) return 1;
  const bool whole =
      length >= 2 && length <= 4 && length <= text.size() &&
      std::ranges::all_of(text.substr(1, length - 1), [&](char byte) { return leading_ones(byte) == 1; });
  return whole ? length : 0;
}

std::string utf8_of(char32_t character) {
  if (character < 0x80) return {static_cast<char>(character)};
  const int more = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  std::string bytes{static_cast<char>(0xff80 >> more | character >> 6 * more)};
  for (int i = more - 1; i >= 0; --i) bytes += static_cast<char>(0x80 | (character >> 6 * i & 0x3f));
  return bytes;
}

std::string in_quotes(std::string_view text) {
  std::string shown = "'";
  while (!text.empty()) {
    const std::size_t length = utf8_length(text);
    const std::string_view letter = text.substr(0, length);
    // The controls of C0 and C1, and bytes that are no character.
    shown += letter < " " || (letter >= "\x7f" && letter < "\xc2\xa0") ? "?" : letter;
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return shown + "'";
}

}  // namespace corank::cli
